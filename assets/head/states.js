// Renders the state of the relay connection, of each service and of each stream, and a hint on what to run.

import { formatServiceLabel, formatStreamLabel, getEndpoint, getStreamKey, joinLabels } from "./sources.js";

const DEFAULT_ENDPOINT = "tcp://127.0.0.1:5575";
const LOCAL_ENDPOINT_PATTERN = /^(ipc:|tcp:\/\/(127\.|localhost:|\[::1\]))/;
const STATUS_TIMEOUT_MS = 4000; // each stream publishes a status every second
const STREAM_STATES = new Map([
  ["starting", { text: "Starting", severity: "pending" }],
  ["listening", { text: "Listening", severity: "ok", hint: "listening" }],
  ["muted", { text: "Muted", severity: "pending" }],
  ["no_input", { text: "No input", severity: "error", hint: "no-input" }],
  ["stopping", { text: "Ended", severity: "ended" }],
]);

const stateList = document.getElementById("states");
const services = new Map(); // by endpoint
let isRelayConnected = false, renderedJson = "";

function getService(endpoint) {
  if (!services.has(endpoint)) {
    services.set(endpoint, { state: "connected", wasConnected: false, hasEnded: false, statuses: new Map() });
  }
  return services.get(endpoint);
}

/** True if the last status of every stream of every service was `stopping`, so a disconnection is no error. */
const haveAllServicesEnded = () => services.size > 0 && services.values().every(({ hasEnded }) => hasEnded);

function buildStreamRow(status) {
  const row = STREAM_STATES.get(status.state) ?? { text: status.state, severity: "pending" };
  return { ...row, text: joinLabels(formatStreamLabel(status), row.text, status.reason) };
}

function buildStartHint(endpoint) {
  if (!LOCAL_ENDPOINT_PATTERN.test(endpoint)) return { hint: "start-remote-service" };
  const bindEndpoint = endpoint.replace("tcp://localhost:", "tcp://127.0.0.1:");
  return { hint: "start-service", command: bindEndpoint === DEFAULT_ENDPOINT ? "dactd" : `dactd --bind ${bindEndpoint}` };
}

function buildServiceRows([endpoint, { state, wasConnected, hasEnded, statuses }]) {
  const label = formatServiceLabel(endpoint);
  const startHint = state === "disconnected" ? buildStartHint(endpoint) : {};
  if (state === "refused") return [{ text: `Access refused by ${endpoint}`, severity: "error", hint: "refused" }];
  if (hasEnded) return [{ text: joinLabels(label, "Ended"), severity: "ended", ...startHint }];
  if (state === "disconnected") {
    const severity = wasConnected ? "error" : "pending";
    return [{ text: `Waiting for the service at ${endpoint}`, severity, ...startHint }];
  }
  if (!statuses.size) return [{ text: joinLabels(label, "Connected, waiting for a status"), severity: "pending" }];
  return [...statuses.values().map(buildStreamRow)];
}

function buildRows() {
  if (isRelayConnected) return [...services].flatMap(buildServiceRows);
  if (haveAllServicesEnded()) return [{ text: "Ended", severity: "ended", hint: "ended" }];
  return [{ text: "Reconnecting to dactd head…", severity: "error", hint: "start-relay" }];
}

function renderHint(rows) {
  const { hint, command } = rows.find((row) => row.hint && row.severity !== "ok") ?? rows.find((row) => row.hint) ?? {};
  for (const element of document.querySelectorAll("[data-hint]")) element.hidden = element.dataset.hint !== hint;
  document.getElementById("service-command").textContent = command ?? "";
}

function renderStates() {
  const rows = buildRows(), json = JSON.stringify(rows);
  if (json === renderedJson) return; // a screen reader announces every DOM change
  renderedJson = json;
  const createItem = ({ text, severity }) =>
    Object.assign(document.createElement("li"), { textContent: text, className: severity });
  stateList.replaceChildren(...rows.map(createItem));
  renderHint(rows);
}

function removeExpiredStatuses() {
  for (const { statuses } of services.values()) {
    for (const [key, { receivedTime }] of statuses) {
      if (performance.now() - receivedTime > STATUS_TIMEOUT_MS) statuses.delete(key);
    }
  }
  renderStates();
}

export function updateRelayState(isConnected) {
  isRelayConnected = isConnected;
  if (isConnected) services.clear(); // the relay resends the state of each connection
  renderStates();
}

/** Returns true if the service is connected again after an interruption. */
export function updateConnectionState({ endpoint, state }) {
  const service = getService(endpoint);
  const isReconnection = state === "connected" && service.wasConnected;
  service.state = state;
  if (state === "connected") Object.assign(service, { wasConnected: true, hasEnded: false });
  else service.statuses.clear();
  renderStates();
  return isReconnection;
}

export function updateStreamState(status) {
  const service = getService(getEndpoint(status));
  service.statuses.set(getStreamKey(status), { ...status, receivedTime: performance.now() });
  service.hasEnded = service.statuses.values().every(({ state }) => state === "stopping");
  renderStates();
}

setInterval(removeExpiredStatuses, 1000);
