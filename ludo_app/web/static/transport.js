// Pause and step, in a game that only computers play.
import { $, onKeys } from "./dom.js";
import { recall, remember } from "./memory.js";
import { rest, until } from "./pace.js";
import { showPaused } from "./panel.js";

export class Transport {
  #paused;
  #steps = 0; // Rolls that were asked for while paused.
  #proceed = null;

  constructor(id, signal) {
    const set = (paused, steps) => {
      [this.#paused, this.#steps] = [paused, steps];
      remember("paused", paused ? id : "", "sessionStorage");
      showPaused(paused);
      this.#proceed?.();
    };
    const toggle = () => set(!this.#paused, 0);
    // A key that is held asks for a roll only when the last one has been shown.
    const step = ({ repeat }) =>
      (!repeat || this.#proceed) && set(true, this.#paused ? this.#steps + 1 : 0);
    set(recall("paused", "", "sessionStorage") === id, 0);
    $("pause").addEventListener("click", toggle, { signal });
    $("step").addEventListener("click", step, { signal });
    onKeys({ " ": toggle, ArrowRight: step }, signal);
  }

  /** Wait until the next roll is due. */
  async cue(signal) {
    if (!this.#paused) await rest(250, signal);
    while (this.#paused && !this.#steps) {
      await until(signal, (done) => (this.#proceed = done));
      this.#proceed = null;
    }
    if (this.#steps) this.#steps -= 1;
  }
}
