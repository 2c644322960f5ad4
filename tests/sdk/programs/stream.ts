// Prints each piece of a reply on a line, and then the run's output.

import { Client } from "agentsd";

for await (const { event, data } of new Client(process.argv[2]).stream({ agent: "assistant", message: "Hi" })) {
  if (event === "model.delta") console.log(data.payload);
  if (event === "end") console.log(data.output);
}
