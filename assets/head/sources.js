// Maps each wire event to the endpoint of its service, and builds the labels that distinguish streams.

const DEFAULT_STREAM = "default";

const endpoints = new Set();
const endpointByRun = new Map();
const endpointsByStream = new Map();

export const getEndpoint = (event) => endpointByRun.get(event.run);
export const getStreamKey = (event) => JSON.stringify([event.run, event.stream]);

export function clearSources() {
  for (const collection of [endpoints, endpointByRun, endpointsByStream]) collection.clear();
}

export function registerEndpoint(endpoint) {
  endpoints.add(endpoint);
}

export function registerRun({ run, endpoint }) {
  endpointByRun.set(run, endpoint);
}

export function registerStream(event) {
  endpointsByStream.set(event.stream, new Set(endpointsByStream.get(event.stream)).add(getEndpoint(event)));
}

/** Returns `endpoint` if there are several services to distinguish, else "". */
export const formatServiceLabel = (endpoint) => (endpoints.size > 1 ? endpoint : "");

/** Returns the stream name, with the endpoint if the name is ambiguous. A single unnamed stream has the label "". */
export function formatStreamLabel(event) {
  if (event.stream === DEFAULT_STREAM) return formatServiceLabel(getEndpoint(event));
  return joinLabels(event.stream, endpointsByStream.get(event.stream).size > 1 && getEndpoint(event));
}

export const joinLabels = (...labels) => labels.filter(Boolean).join(" · ");
