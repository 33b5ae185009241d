// Renders the list of sentences. Event fields are assigned to textContent and never parsed as HTML.

import { snapToEndIfFollowing } from "./scrolling.js";
import { formatServiceLabel, formatStreamLabel, getEndpoint, getStreamKey, joinLabels } from "./sources.js";

const MAX_ITEM_COUNT = 200;
const SPEAKER_STYLE_COUNT = 6; // the [data-speaker-style] rules in style.css
const ACT_LABELS = new Map([["yes_no_question", "yes/no question"], ["other_question", "other question"]]);

const transcriptList = document.getElementById("transcript");
const sentenceTemplate = document.getElementById("sentence").content.firstElementChild;
const pendingPartials = new Map(); // stream key -> { item, endpoint }
const speakerIndices = new Map(); // in order of first appearance; a restart keeps them

function appendItem(item) {
  snapToEndIfFollowing();
  transcriptList.append(item);
  if (transcriptList.children.length > MAX_ITEM_COUNT) transcriptList.firstElementChild.remove();
}

function getSpeakerIndex(event) {
  const key = JSON.stringify([getEndpoint(event), event.stream, event.speaker]);
  if (!speakerIndices.has(key)) speakerIndices.set(key, speakerIndices.size);
  return speakerIndices.get(key);
}

function createSentenceItem(event) {
  const item = sentenceTemplate.cloneNode(true);
  const textByClass = {
    speaker: joinLabels(event.speaker, formatStreamLabel(event)),
    text: event.text,
    act: ACT_LABELS.get(event.act) ?? event.act,
    function: event.function,
    confidence: `${Math.round(event.confidence * 100)}%`,
  };
  for (const [className, text] of Object.entries(textByClass)) item.querySelector(`.${className}`).textContent = text;
  item.querySelector(".confidence-bar span").style.width = textByClass.confidence;
  item.dataset.act = event.act;
  if (textByClass.speaker) item.dataset.speakerStyle = getSpeakerIndex(event) % SPEAKER_STYLE_COUNT;
  return item;
}

export function showSentence(event) {
  const item = createSentenceItem(event), streamKey = getStreamKey(event);
  const partialItem = pendingPartials.get(streamKey)?.item;
  if (partialItem?.isConnected) partialItem.replaceWith(item);
  else appendItem(item);
  pendingPartials.delete(streamKey);
  if (event.type === "partial") {
    item.classList.add("partial");
    item.ariaHidden = "true"; // a screen reader announces only the final sentence
    pendingPartials.set(streamKey, { item, endpoint: getEndpoint(event) });
  }
}

export function removePartial(streamKey) {
  pendingPartials.get(streamKey)?.item.remove();
  pendingPartials.delete(streamKey);
}

/** Removes the partials of the service at `endpoint`, or of all services if it is undefined. */
export function removePartials(endpoint) {
  for (const [streamKey, partial] of pendingPartials) {
    if (!endpoint || partial.endpoint === endpoint) removePartial(streamKey);
  }
}

export function showNotice(text, endpoint) {
  const textContent = joinLabels(formatServiceLabel(endpoint), text);
  const item = Object.assign(document.createElement("li"), { className: "notice", textContent });
  appendItem(item);
  return item;
}

/** Marks an interruption. Consecutive markers of one `endpoint` (undefined for the relay) are merged into the last. */
export function showGap(cause, endpoint) {
  const lastItem = transcriptList.lastElementChild, gapKey = endpoint ?? "relay";
  if (lastItem?.dataset.gap === gapKey) lastItem.remove();
  showNotice(`${cause}. Sentences may be missing here.`, endpoint).dataset.gap = gapKey;
}
