// Prints the class of each text. It needs no package. See docs/guides/call-from-code.md.
//   node fetch.js CLASSIFIER "where is my card?"
const [classifier, ...texts] = process.argv.slice(2);
const { ZSL_URL = "http://127.0.0.1:8080", ZSL_API_KEY } = process.env;

const response = await fetch(`${ZSL_URL}/v1/classifiers/${encodeURIComponent(classifier)}/classify`, {
  method: "POST",
  headers: { "content-type": "application/json", ...(ZSL_API_KEY && { authorization: `Bearer ${ZSL_API_KEY}` }) },
  body: JSON.stringify({ texts }),
});
const reply = await response.json();
if (response.ok) {
  for (const warning of reply.warnings) console.error(`warning: ${warning}`);
  for (const { label, probability } of reply.results) console.log(`${label}\t${probability.toFixed(3)}`);
} else {
  console.error(`error: ${reply.message}`);
  process.exitCode = 1;
}
