// Makes sense of the bytes that a test call got.

/** @typedef {{text?: string, image?: string}} Body With neither, it is not text. */

const TEXT_LIMIT = 64 * 1024;
const IMAGE_LIMIT = 4 * 1024 * 1024;
// Not SVG, which is text, and is shown as that.
const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp|avif|bmp|x-icon|vnd\.microsoft\.icon)(?=\s*(;|$))/i;
// The control characters that text may hold.
const TEXT_CONTROLS = [0x09, 0x0a, 0x0c, 0x0d, 0x1b];

/** How many bytes are worth reading. @param {string} type The Content-Type. */
export function limitFor(type) {
  return IMAGE_TYPE.test(type) ? IMAGE_LIMIT : TEXT_LIMIT;
}

/** @param {Uint8Array} bytes @param {string} type @param {boolean} isWhole @returns {Body} */
export function readBody(bytes, type, isWhole) {
  const [imageType] = IMAGE_TYPE.exec(type) ?? [];
  if (imageType) return isWhole ? { image: `data:${imageType};base64,${base64(bytes)}` } : {};
  const [, charset = "utf-8"] = /;\s*charset\s*=\s*"?([\w:.-]+)/i.exec(type) ?? [];
  const text = decode(bytes, charset, isWhole);
  if (text !== undefined) return text.includes("\0") ? {} : { text };
  const isBinary = bytes.some((byte) => byte < 0x20 && !TEXT_CONTROLS.includes(byte));
  // Text that is not what it claims to be is most often Latin-1, in which any byte is valid.
  return isBinary ? {} : { text: new TextDecoder("latin1").decode(bytes) };
}

/**
 * Tries UTF-8 too, if the charset is unknown or the bytes are not in it.
 * @param {Uint8Array} bytes @param {string} charset @param {boolean} isWhole
 * @returns {string | undefined}
 */
function decode(bytes, charset, isWhole) {
  try {
    return new TextDecoder(charset, { fatal: true }).decode(bytes, { stream: !isWhole });
  } catch {
    return charset === "utf-8" ? undefined : decode(bytes, "utf-8", isWhole);
  }
}

/** @param {Uint8Array} bytes */
function base64(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}
