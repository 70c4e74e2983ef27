// Prints each row's three best classes, as a line of JSON. See docs/guides/call-from-code.md.
//   npm ci && node classify.js CLASSIFIER < rows.json
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const protos = fileURLToPath(new URL("../../protos", import.meta.url));
const options = { includeDirs: [protos], longs: Number, defaults: true };
const { zsl } = grpc.loadPackageDefinition(protoLoader.loadSync("zslapi/v1/inference.proto", options));

function matrix(rows) {
  const columns = rows[0]?.length;
  if (!columns || rows.some((row) => row.length !== columns) || !rows.flat().every(Number.isFinite)) {
    throw new Error("the input is not a matrix; give a JSON list of rows of numbers, all of one length");
  }
  const data = Buffer.alloc(4 * rows.length * columns);
  rows.flat().forEach((value, index) => data.writeFloatLE(value, 4 * index));
  return { rows: rows.length, columns, data };
}

async function classify(client, classifier, rows) {
  const metadata = new grpc.Metadata();
  if (process.env.ZSL_API_KEY) metadata.set("authorization", `Bearer ${process.env.ZSL_API_KEY}`);
  const request = { classifier, features: matrix(rows), topK: 3 };
  const reply = await promisify(client.classify).call(client, request, metadata, { deadline: Date.now() + 30_000 });
  return rows.map((_, row) =>
    Array.from({ length: reply.topK }, (_, rank) => {
      const offset = 4 * (row * reply.topK + rank);
      const label = reply.classNames[reply.classIndexes.readInt32LE(offset)];
      return { label, probability: reply.probabilities.readFloatLE(offset) };
    }),
  );
}

const client = new zsl.v1.InferenceService(process.env.ZSL_SERVER ?? "127.0.0.1:50051", grpc.credentials.createInsecure());
try {
  for (const best of await classify(client, process.argv[2], await json(process.stdin))) {
    console.log(JSON.stringify(best));
  }
} catch (error) {
  console.error(`error: ${error.details ?? error.message}`);
  process.exitCode = 1;
} finally {
  client.close();
}
