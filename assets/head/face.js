// Renders the face from its control values. Lengths are in the user units of the SVG in index.html.

const CENTER_X = 300, EYE_Y = 298, EYE_OFFSET_X = 58, BROW_Y = 248, MOUTH_Y = 386;
const REDRAW_THRESHOLD = 0.015; // in control units; about 0.25 SVG units
const SIDE_SIGNS = { left: -1, right: 1 };

const interpolateLinear = (start, end, fraction) => start + (end - start) * fraction;
const formatNumbers = (strings, ...numbers) => String.raw(strings, ...numbers.map((number) => number.toFixed(1)));

function updateAttribute(id, attribute, value) {
  const element = document.getElementById(id);
  if (element.getAttribute(attribute) !== value) element.setAttribute(attribute, value);
}

/** Returns the path data of the eye's opening and lashes. A positive `offset` points away from the nose. */
function buildEyePaths(sideSign, { eyes_wide, eyes_narrow, brow_frown, brow_worry, smile, blink }) {
  const getX = (offset) => CENTER_X + sideSign * (EYE_OFFSET_X + offset);
  const upperLidY = EYE_Y - 35 - 9 * eyes_wide + 13 * eyes_narrow;
  const slant = 9 * brow_frown - 9 * brow_worry;
  const lowerLidY = EYE_Y + interpolateLinear(27 + 3 * eyes_wide - 9 * eyes_narrow - 9 * smile, 16, blink);
  const innerY = interpolateLinear(upperLidY + slant, lowerLidY, blink);
  const outerY = interpolateLinear(upperLidY - slant / 3, lowerLidY, blink);
  const innerCorner = formatNumbers`${getX(-29)} ${EYE_Y + 6}`;
  const upperLid = `M${innerCorner}` + formatNumbers`C${getX(-25)} ${innerY} ${getX(23)} ${outerY} ${getX(30)} ${EYE_Y + 1}`;
  const lowerLid = formatNumbers`C${getX(26)} ${lowerLidY} ${getX(-20)} ${lowerLidY}`;
  const lashTip = formatNumbers`L${getX(39)} ${EYE_Y - 8}L${getX(31)} ${EYE_Y - 6}`;
  const lashEdge = formatNumbers`C${getX(21)} ${outerY - 5} ${getX(-26)} ${innerY - 3}`;
  return {
    opening: `${upperLid}${lowerLid} ${innerCorner}Z`,
    lashes: `${upperLid}${lashTip}${lashEdge} ${innerCorner}Z`,
  };
}

function buildBrowPath(sideSign, { brow_raise, brow_frown, brow_worry, blink }) {
  const getX = (offset) => CENTER_X + sideSign * (EYE_OFFSET_X + offset);
  // brow_frown with brow_worry raises one brow only, so that a question does not look like anger.
  const asymmetry = Math.min(brow_frown, brow_worry) * (sideSign > 0 ? 1 : -0.7);
  const baseY = BROW_Y - 21 * brow_raise - 16 * asymmetry + 2 * blink;
  const innerY = baseY + 17 * brow_frown - 17 * brow_worry;
  const archY = baseY - 14 - 8 * brow_raise + 14 * brow_frown + 6 * brow_worry - 12 * asymmetry;
  const outerY = baseY + 4 - 4 * brow_frown + 6 * brow_worry;
  const innerX = getX(-28 - 6 * brow_frown);
  return (
    formatNumbers`M${innerX} ${innerY - 2}Q${getX(8)} ${archY - 3} ${getX(34)} ${outerY}` +
    formatNumbers`Q${getX(8)} ${archY + 3} ${innerX} ${innerY + 3}Z`
  );
}

function drawMouth({ smile, lips_press, lips_purse, mouth_open, brow_worry, eyes_wide }) {
  const teethExposure = Math.max(smile - 0.5, 0) * 2;
  const halfWidth = 30 + 14 * smile - 2 * lips_press - 14 * lips_purse - 6 * mouth_open;
  const curvature = 9 + 15 * smile - 11 * lips_press - 14 * lips_purse - 12 * brow_worry * (1 - lips_purse);
  const openingHeight = Math.max(42 * mouth_open, 22 * teethExposure, 28 * eyes_wide * lips_purse);
  const centerX = CENTER_X + 7 * lips_purse * (1 - eyes_wide), skew = (centerX - CENTER_X) / 3;
  const leftX = centerX - halfWidth, rightX = centerX + halfWidth, cornerY = MOUTH_Y - curvature * 0.45;
  const topY = cornerY + curvature - openingHeight * 0.32, bottomY = topY + openingHeight * 1.15;
  const upperOffset = halfWidth / 2;
  const lowerOffset = halfWidth * interpolateLinear(0.45, 0.8, Math.min(openingHeight / 30, 1));
  const outline =
    formatNumbers`M${leftX} ${cornerY + skew}` +
    formatNumbers`C${centerX - upperOffset} ${topY} ${centerX + upperOffset} ${topY} ${rightX} ${cornerY - skew}` +
    formatNumbers`C${centerX + lowerOffset} ${bottomY} ${centerX - lowerOffset} ${bottomY} ${leftX} ${cornerY + skew}Z`;
  const upperEdgeY = interpolateLinear(cornerY, topY, 0.75), lowerEdgeY = interpolateLinear(cornerY, bottomY, 0.75);
  updateAttribute("mouth", "d", outline);
  updateAttribute("lips", "d", outline);
  updateAttribute("teeth", "y", formatNumbers`${upperEdgeY - 24 + Math.min(openingHeight * 0.42, 9)}`);
  updateAttribute("tongue", "cy", formatNumbers`${lowerEdgeY + 3}`);
  updateAttribute("lower-lip", "d", formatNumbers`M${centerX - 8} ${lowerEdgeY + 11}q8 3 16 0`);
}

/** Simulates 3D rotation with parallax: each layer is translated in proportion to its `parallaxFactor`. */
function transformHead({ nod, shake, tilt, sway, breath, lips_press, brow_raise }) {
  const offsetX = 14 * shake + 7 * sway, offsetY = 15 * nod + 3 * lips_press - 3 * brow_raise;
  const rotation = `rotate(${(-7 * tilt + 2.7 * sway).toFixed(2)} 300 440)`;
  const formatTranslation = (parallaxFactor, breathOffset = 0) =>
    `translate(${(offsetX * parallaxFactor).toFixed(2)} ${(offsetY * parallaxFactor + breathOffset).toFixed(2)})`;
  updateAttribute("body", "transform", formatTranslation(0, 8 * breath));
  updateAttribute("back-hair", "transform", `${rotation} ${formatTranslation(0.45, 11 * breath)}`);
  updateAttribute("head", "transform", `${rotation} ${formatTranslation(0.7, 11 * breath)}`);
  updateAttribute("features", "transform", formatTranslation(0.7));
  updateAttribute("front-hair", "transform", formatTranslation(0.2));
  updateAttribute("nose", "transform", formatTranslation(0.2));
}

let renderedControls = null;

export function drawFace(controls) {
  // Skipping imperceptible frames leaves CPU time to a service on the same machine.
  const isUnchanged = (name) => Math.abs(controls[name] - renderedControls[name]) < REDRAW_THRESHOLD;
  if (renderedControls && Object.keys(controls).every(isUnchanged)) return;
  renderedControls = controls;
  let lashesPath = "", browsPath = "";
  for (const [side, sideSign] of Object.entries(SIDE_SIGNS)) {
    const eyePaths = buildEyePaths(sideSign, controls);
    const irisX = CENTER_X + sideSign * (EYE_OFFSET_X - 2) + 3 * controls.gaze_x + 9 * controls.look_away;
    const irisY = EYE_Y - 2 + 2 * controls.gaze_y - 6 * controls.look_away;
    updateAttribute(`eye-${side}`, "d", eyePaths.opening);
    updateAttribute(`iris-${side}`, "transform", formatNumbers`translate(${irisX} ${irisY})`);
    lashesPath += eyePaths.lashes;
    browsPath += buildBrowPath(sideSign, controls);
  }
  updateAttribute("lashes", "d", lashesPath);
  updateAttribute("brows", "d", browsPath);
  updateAttribute("furrow", "opacity", (controls.brow_frown ** 2).toFixed(2));
  updateAttribute("cheeks", "transform", formatNumbers`translate(0 ${-6 * controls.smile})`);
  updateAttribute("cheeks", "opacity", (0.7 + 0.3 * controls.smile).toFixed(2));
  drawMouth(controls);
  transformHead(controls);
}
