// For interfaces that deal in whole messages, where the core deals in lines.

const [LINE_FEED, RETURN] = [10, 13];
const encoder = new TextEncoder();

/** A carriage return is white space to JSON just as a line feed is, but does not end our line. */
export function toLine(json: string): Uint8Array {
  // In place, because `replaceAll` takes dozens of bytes for each match.
  const line = encoder.encode(`${json}\n`);
  for (let at = line.indexOf(LINE_FEED); at < line.length - 1; at = line.indexOf(LINE_FEED, at)) line[at] = RETURN;
  return line;
}

/** Returns a function that takes the core's output and calls `onLine` for each line that it completes. */
export function lineReader(onLine: (json: string) => void): (bytes: Uint8Array) => void {
  const decoder = new TextDecoder();
  let partial: Uint8Array[] = [];
  return (bytes) => {
    // A piece either ends a line, or is from the middle of a large one.
    if (bytes.at(-1) !== LINE_FEED) return void partial.push(bytes.slice());
    const last = bytes.subarray(0, -1);
    const text = decoder.decode(partial.length > 0 ? join([...partial, last]) : last);
    partial = [];
    text.split('\n').forEach((line) => onLine(line));
  };
}

// Decoding in one piece is several times faster than a streaming decoder on Node.
function join(pieces: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(pieces.reduce((sum, { length }) => sum + length, 0));
  let offset = 0;
  for (const piece of pieces) {
    whole.set(piece, offset);
    offset += piece.length;
  }
  return whole;
}
