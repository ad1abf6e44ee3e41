// Fails twice under OpenTelemetry's SDK, set up by the OTEL_* variables. Usage: node with-otel.js CLOSED_PORT

import { once } from "node:events";
import { connect } from "node:net";
import process from "node:process";
import { SeverityNumber } from "@opentelemetry/api-logs";
import { OTLPLogExporter } from "@opentelemetry/exporter-logs-otlp-http";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { detectResources, envDetector } from "@opentelemetry/resources";
import { BatchLogRecordProcessor, LoggerProvider } from "@opentelemetry/sdk-logs";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

const resource = detectResources({ detectors: [envDetector] });
const traces = new BasicTracerProvider({ resource, spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
const logs = new LoggerProvider({
  resource,
  processors: [new BatchLogRecordProcessor({ exporter: new OTLPLogExporter() })],
});
const attributes = { "faultgate.scope": "acme" };

const span = traces.getTracer("shop").startSpan("stock", { attributes });
await once(connect(Number(process.argv[2]), "127.0.0.1"), "connect").catch((error) => span.recordException(error));
span.end();

try {
  JSON.parse("{}").order.total++;
} catch (exception) {
  logs.getLogger("shop").emit({ severityNumber: SeverityNumber.ERROR, exception, attributes });
}
logs.getLogger("shop").emit({ severityNumber: SeverityNumber.INFO, body: "all done" });
await Promise.all([traces.shutdown(), logs.shutdown()]);
