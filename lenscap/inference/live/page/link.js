// The WebSocket to lenscap. It sends one panel of each topic, and the next only after our answer.

const RETRY_MS = 2000;

export class Link {
  #socket;
  #handlers;
  #paused = false;
  #unanswered = new Set();

  // `handlers` has a function for each topic, and `opened` and `closed`.
  constructor(handlers) {
    this.#handlers = handlers;
    document.addEventListener("visibilitychange", () => this.#resume());
    this.#connect();
  }

  get paused() {
    return this.#paused;
  }

  set paused(paused) {
    this.#paused = paused;
    this.#resume();
  }

  send(action, value = "") {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify({ do: action, value }));
  }

  #connect() {
    this.#unanswered.clear();
    this.#socket = new WebSocket(`ws://${location.host}/socket${location.search}`);
    this.#socket.onopen = () => this.#handlers.opened();
    this.#socket.onmessage = (event) => this.#receive(JSON.parse(event.data));
    this.#socket.onclose = () => {
      this.#handlers.closed();
      setTimeout(() => this.#connect(), RETRY_MS);
    };
  }

  async #receive(panel) {
    if (panel.picture) {
      // Decoded first, so that a picture, its numbers and the answer all go together.
      await Promise.allSettled([panel.picture, panel.slide?.picture].filter(Boolean).map(decode));
      if (this.#paused || document.hidden) {
        this.#unanswered.add(panel.topic);
        return;
      }
    }
    this.#handlers[panel.topic](panel);
    if (panel.picture || panel.topic === "settings") this.send("shown", panel.topic);
  }

  // What came during a pause is old by now, so ask for the newest in its place.
  #resume() {
    if (this.#paused || document.hidden) return;
    for (const topic of this.#unanswered) this.send("dropped", topic);
    this.#unanswered.clear();
  }
}

function decode(url) {
  const image = new Image();
  image.src = url;
  return image.decode();
}
