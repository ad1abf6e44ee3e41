// The records that wait to be sent, in order and within a limit of size.

import { Rank } from "./records.js";

/** Half the gateway's limit. A record over that limit would get its whole batch refused. */
const RECORD_BYTES_MAX = 128 << 10;
const BATCH_BYTES_MAX = 256 << 10;
const BATCH_RECORDS_MAX = 1000;

export interface Queued {
  /** Its place among all the records of this client. */
  number: number;
  json: string;
  bytes: number;
  rank: Rank;
  /** A later record with the same key takes its place. */
  key?: string;
}

export class Queue {
  /** The number that the next record will get. */
  next = 0;
  readonly #bytesMax: number;
  readonly #records = new Set<Queued>();
  readonly #byRank = Array.from({ length: Rank.Vital + 1 }, () => new Set<Queued>());
  readonly #byKey = new Map<string, Queued>();
  #bytes = 0;

  constructor(bytesMax: number) {
    this.#bytesMax = bytesMax;
  }

  get length(): number {
    return this.#records.size;
  }

  get oldest(): Queued | undefined {
    return first(this.#records);
  }

  /** Adds a record, and returns how many were dropped for it. It may be among them. */
  push(json: string, rank: Rank, key?: string): number {
    const record = { number: this.next, json, bytes: Buffer.byteLength(json), rank, key };
    if (record.bytes > Math.min(RECORD_BYTES_MAX, this.#bytesMax)) return 1;
    this.next += 1;
    if (key !== undefined) {
      const replaced = this.#byKey.get(key);
      if (replaced) this.#remove(replaced);
      this.#byKey.set(key, record);
    }
    this.#records.add(record);
    this.#byRank[rank]?.add(record);
    this.#bytes += record.bytes;
    return this.#makeRoom();
  }

  takeBatch(): Queued[] {
    const batch = [];
    let bytes = 0;
    for (const record of this.#records) {
      bytes += record.bytes;
      if (bytes > BATCH_BYTES_MAX || batch.length === BATCH_RECORDS_MAX) break;
      batch.push(record);
      this.#remove(record);
    }
    return batch;
  }

  #makeRoom(): number {
    let dropped = 0;
    for (const records of this.#byRank) {
      while (this.#bytes > this.#bytesMax) {
        const oldest = first(records);
        if (!oldest) break;
        this.#remove(oldest);
        dropped += 1;
      }
    }
    return dropped;
  }

  #remove(record: Queued): void {
    this.#records.delete(record);
    this.#byRank[record.rank]?.delete(record);
    if (record.key !== undefined) this.#byKey.delete(record.key);
    this.#bytes -= record.bytes;
  }
}

function first(records: Set<Queued>): Queued | undefined {
  return records.values().next().value;
}
