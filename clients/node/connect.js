// Adds a class from its description, then classifies a text, with generated code. See docs/guides/call-from-code.md.
//   npm ci && npm run generate && node connect.js CLASSIFIER CLASS DESCRIPTION TEXT
import { ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-web";

import { ClassifierService } from "./gen/zslapi/v1/classifiers_pb.js";
import { InferenceService } from "./gen/zslapi/v1/inference_pb.js";

const [classifier, name, description, text] = process.argv.slice(2);
const { ZSL_URL = "http://127.0.0.1:8080", ZSL_API_KEY } = process.env;
const transport = createConnectTransport({ baseUrl: ZSL_URL, useBinaryFormat: true });
const options = { headers: ZSL_API_KEY ? { authorization: `Bearer ${ZSL_API_KEY}` } : {} };

try {
  const classes = [{ name, descriptions: [description] }];
  const added = await createClient(ClassifierService, transport).registerClasses({ classifier, classes }, options);
  const request = { classifier, texts: [text], minVersion: added.version };
  const reply = await createClient(InferenceService, transport).classify(request, options);
  console.log(reply.classNames[Buffer.from(reply.classIndexes).readInt32LE(0)]);
} catch (error) {
  console.error(`error: ${ConnectError.from(error).message}`);
  process.exitCode = 1;
}
