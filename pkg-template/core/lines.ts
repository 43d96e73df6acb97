// For interfaces that deal in whole messages, where the core deals in lines.

const encoder = new TextEncoder();

/** A carriage return is white space to JSON just as a line feed is, but does not end our line. */
export const toLine = (json: string): Uint8Array => encoder.encode(`${json.replaceAll('\n', '\r')}\n`);

/** Returns a function that takes the core's output and calls `onLine` for each line that it completes. */
export function lineReader(onLine: (json: string) => void): (bytes: Uint8Array) => void {
  const decoder = new TextDecoder();
  let partial: Uint8Array[] = [];
  return (bytes) => {
    const end = bytes.lastIndexOf(10);
    if (end >= 0) {
      const text = decoder.decode(
        partial.length > 0 ? join([...partial, bytes.subarray(0, end)]) : bytes.subarray(0, end),
      );
      partial = [];
      if (end + 1 < bytes.length) partial.push(bytes.slice(end + 1));
      text.split('\n').forEach((line) => onLine(line));
    } else {
      partial.push(bytes.slice());
    }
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
