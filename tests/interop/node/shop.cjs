// A service that counts visits in Redis, and knows nothing of telemetry. Usage: node shop.cjs REDIS_PORT

const console = require("node:console");
const http = require("node:http");
const process = require("node:process");
const { Redis } = require("ioredis");

const cache = new Redis(Number(process.argv[2]), "localhost", { maxRetriesPerRequest: 1, retryStrategy: () => 50 });
cache.on("error", (error) => console.error(error.message));

const server = http.createServer(async (_request, response) => {
  try {
    response.end(String(await cache.incr("visits")));
  } catch {
    response.writeHead(500).end();
  }
});
server.listen(0, "127.0.0.1", () => {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`listening on ${port}`);
});
