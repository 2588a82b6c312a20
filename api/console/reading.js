// A document that the node sends whole, and that is therefore read less often the larger it is.

const BYTES_PER_MS = 256;

/** @template Data */
export class Reading {
  #read;
  #sizeOf;
  /** @type {{data: Data, askedAt: number, keptUntil: number} | undefined} */
  #known;
  #changedAt = 0;

  /** @param {() => Promise<Data>} read @param {(data: Data) => number} sizeOf In bytes. */
  constructor(read, sizeOf) {
    this.#read = read;
    this.#sizeOf = sizeOf;
  }

  async load() {
    const [askedAt, known] = [performance.now(), this.#known];
    if (known && known.askedAt > this.#changedAt && askedAt < known.keptUntil) return known.data;
    const data = await this.#read();
    this.#known = { data, askedAt, keptUntil: askedAt + this.#sizeOf(data) / BYTES_PER_MS };
    return data;
  }

  /** Call it after an action. A reading that is under way does not count either. */
  expire() {
    this.#changedAt = performance.now();
  }
}
