// Interpolates the face controls from the relay's cues, as dactd/subscribers/animation.py does for avatars, and adds
// the idle animation. All times are in seconds.

const POSE_CONTROLS = [
  "brow_raise", "brow_frown", "brow_worry", "eyes_wide", "eyes_narrow", "look_away",
  "smile", "lips_press", "lips_purse", "tilt",
];
const FAST_CONTROLS = ["mouth_open", "nod", "shake", "gaze_x", "gaze_y"];
const FAST_EASE_SECONDS = 0.09, BLINK_SECONDS = 0.2, GESTURE_CYCLE_COUNT = 2;
const reducedMotionQuery = matchMedia("(prefers-reduced-motion: reduce)");

const sampleUniform = (min, max) => min + Math.random() * (max - min);

export class FaceAnimation {
  #controls = Object.fromEntries([...POSE_CONTROLS, ...FAST_CONTROLS].map((name) => [name, 0]));
  #cue = { pose: {}, ease_seconds: 1, hold_seconds: 0, startTime: 0 };
  #gestureCue = { gestures: {}, gesture_seconds: 1, startTime: 0 };
  #mouth = { open: 0, hold_seconds: 0, startTime: 0 };
  #idleGaze = { gaze_x: 0, gaze_y: 0 };
  #blinkStartTime = 1;
  #nextSaccadeTime = 2;
  #previousFrameTime = 0;

  playCue(cue, startTime) {
    this.#cue = { ...cue, startTime };
    if (Object.keys(cue.gestures).length) this.#gestureCue = this.#cue;
  }

  setMouth(mouth, startTime) {
    this.#mouth = { ...mouth, startTime };
  }

  /** Advances the animation to `time`, and returns the value of every control. */
  computeFrame(time) {
    const elapsedSeconds = time - this.#previousFrameTime;
    const targets = this.#computeTargets(time);
    this.#previousFrameTime = time;
    for (const [name, value] of Object.entries(this.#controls)) {
      const easeSeconds = FAST_CONTROLS.includes(name) ? FAST_EASE_SECONDS : this.#cue.ease_seconds;
      const target = targets[name] ?? 0;
      this.#controls[name] = target + (value - target) * Math.exp((-3 * elapsedSeconds) / easeSeconds);
    }
    const controls = { ...this.#controls, blink: this.#updateBlink(time) };
    if (reducedMotionQuery.matches) return { ...controls, nod: 0, shake: 0, gaze_x: 0, gaze_y: 0, breath: 0, sway: 0 };
    const sway = 0.18 * Math.sin(time * 0.7) + 0.12 * Math.sin(time * 0.31);
    return { ...controls, breath: 0.15 * Math.sin(time * 1.5), sway };
  }

  #computeTargets(time) {
    const isCueActive = time - this.#cue.startTime < this.#cue.hold_seconds;
    const targets = { ...(isCueActive ? this.#cue.pose : this.#updateIdleGaze(time)) };
    if (time - this.#mouth.startTime < this.#mouth.hold_seconds) targets.mouth_open = this.#mouth.open;
    const phase = (time - this.#gestureCue.startTime) / this.#gestureCue.gesture_seconds;
    const oscillation = phase < 1 ? Math.sin(2 * Math.PI * GESTURE_CYCLE_COUNT * phase) * (1 - phase) : 0;
    for (const [name, amplitude] of Object.entries(this.#gestureCue.gestures)) targets[name] = amplitude * oscillation;
    return targets;
  }

  #updateIdleGaze(time) {
    if (time > this.#nextSaccadeTime) {
      this.#idleGaze = Math.random() < 0.5 ? {} : { gaze_x: sampleUniform(-1, 1), gaze_y: sampleUniform(-1, 1) };
      this.#nextSaccadeTime = time + sampleUniform(1, 3.5);
    }
    return this.#idleGaze;
  }

  #updateBlink(time) {
    const phase = (time - this.#blinkStartTime) / BLINK_SECONDS;
    if (phase > 1) this.#blinkStartTime = time + sampleUniform(2, 5);
    return phase > 0 && phase < 1 ? Math.min(1.3 * Math.sin(Math.PI * phase), 1) : 0;
  }
}
