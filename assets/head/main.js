// Dispatches the relay's server-sent events to the face, the transcript and the state list.

import { FaceAnimation } from "./animation.js";
import { drawFace } from "./face.js";
import { clearSources, getStreamKey, registerEndpoint, registerRun, registerStream } from "./sources.js";
import { updateConnectionState, updateRelayState, updateStreamState } from "./states.js";
import { removePartial, removePartials, showGap, showNotice, showSentence } from "./transcript.js";

const RECONNECT_DELAY_MS = 500;

const animation = new FaceAnimation();
const getTimeSeconds = () => performance.now() / 1000;
let wasRelayConnected = false;

const handlersByEventName = {
  message(event) {
    if (event.type === "level") return;
    registerStream(event);
    if (event.type === "act" || event.type === "partial") showSentence(event);
    else if (event.type === "status") updateStreamState(event);
    else if (event.type === "rejected" || event.topic === "speech.end") removePartial(getStreamKey(event));
  },
  source: registerRun,
  cue: (cue) => animation.playCue(cue, getTimeSeconds()),
  mouth: (mouth) => animation.setMouth(mouth, getTimeSeconds()),
  connection({ endpoint, state }) {
    registerEndpoint(endpoint);
    if (state !== "connected") removePartials(endpoint);
    if (updateConnectionState({ endpoint, state })) showGap("Reconnected to the service", endpoint);
  },
  loss({ endpoint, acts }) {
    if (acts) showNotice(`${acts} ${acts === 1 ? "sentence was" : "sentences were"} lost in transit.`, endpoint);
  },
  restart({ endpoint }) {
    removePartials(endpoint);
    showGap("The service has restarted", endpoint);
  },
};

function connectToRelay() {
  const eventSource = new EventSource("events");
  for (const [eventName, handleEvent] of Object.entries(handlersByEventName)) {
    eventSource.addEventListener(eventName, ({ data }) => handleEvent(JSON.parse(data)));
  }
  eventSource.onopen = () => {
    clearSources();
    updateRelayState(true);
    if (wasRelayConnected) showGap("Reconnected to dactd head");
    wasRelayConnected = true;
  };
  // EventSource's own reconnection stops permanently after an HTTP error status.
  eventSource.onerror = () => {
    eventSource.close();
    updateRelayState(false);
    removePartials();
    setTimeout(connectToRelay, RECONNECT_DELAY_MS);
  };
}

function renderFrame() {
  drawFace(animation.computeFrame(getTimeSeconds()));
  requestAnimationFrame(renderFrame);
}

document.documentElement.classList.toggle("face-only", new URLSearchParams(location.search).has("face"));
connectToRelay();
renderFrame();
