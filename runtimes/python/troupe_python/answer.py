"""Checks a function's answer where Flask would send something else than the function meant."""

import array
import codecs
import functools
from collections.abc import Iterator, Mapping, Set
from typing import Any

import werkzeug.sansio.response
from flask import Response
from flask.json.provider import DefaultJSONProvider
from werkzeug.datastructures import Headers
from werkzeug.http import parse_options_header
from werkzeug.utils import get_content_type
from werkzeug.wrappers import Response as BaseResponse
from werkzeug.wsgi import ClosingIterator

from troupe_python.patches import patch

BINARY = (bytearray, memoryview, array.array)
# A status below 200 is provisional, and the caller would wait for the real one.
FINAL_STATUSES = range(200, 1000)
# Names the attribute in which a response keeps the UTF-8 bytes of a body that was given as text.
TEXT_PIECE = "_troupe_text_piece"


class StrictJson(DefaultJSONProvider):
    def dumps(self, obj: Any, **kwargs: Any) -> str:
        try:
            # A bare NaN is not JSON, and most parsers refuse the whole answer for it.
            return super().dumps(obj, **{"allow_nan": False, **kwargs})
        except (TypeError, ValueError) as error:
            error.add_note("Convert it first: a set to a list, bytes to Base64, NaN to None")
            raise


def follow_declared_charsets() -> None:
    """Makes Werkzeug remember text bodies, to re-encode them if a charset is declared later."""
    set_bytes = BaseResponse.set_data

    def set_data(response: BaseResponse, value: bytes | str) -> None:
        piece = _encode(value, "utf-8") if isinstance(value, str) else value
        setattr(response, TEXT_PIECE, None if piece is value else piece)
        set_bytes(response, piece)

    def content_type(mimetype: str, charset: str) -> str:
        # Werkzeug would add a second charset.
        return mimetype if "charset=" in mimetype.lower() else get_content_type(mimetype, charset)

    patch(BaseResponse, "set_data", set_data)
    patch(BaseResponse, "data", property(BaseResponse.get_data, set_data))
    patch(werkzeug.sansio.response, "get_content_type", content_type)


def prepare_answer(answer: Any) -> Any:
    """Takes what a view returned, and gives the same in a form that Flask sends right."""
    if not isinstance(answer, tuple) or len(answer) not in (2, 3):
        return _prepare_body(answer, "utf-8")
    body, *rest = answer
    has_headers = len(rest) == 2 or isinstance(rest[0], Headers | dict | tuple | list)
    headers = Headers(rest.pop()) if has_headers else Headers()
    status = rest[0] if rest else None
    if not isinstance(status, int | str | None):
        raise TypeError(_bad_status(status))
    return _prepare_body(body, _charset(headers)), status, headers


def _prepare_body(body: object, charset: str) -> object:
    if isinstance(body, str):
        return body if charset == "utf-8" else _encode(body, charset)
    if isinstance(body, BINARY):
        return bytes(body)
    if isinstance(body, Set):
        raise TypeError("the function returned a set. Return a list, which is sent as JSON")
    return body


def check_response(response: Response, method: str) -> None:
    body = response.response
    if response.status_code not in FINAL_STATUSES:
        raise ValueError(_bad_status(response.status))
    if response.is_sequence:
        _check_sequence(response, method)
    elif isinstance(body, Mapping | Set):
        # Werkzeug would send the keys, run together.
        raise TypeError(f"a Response's body is a {type(body).__name__}. Use flask.jsonify")
    elif isinstance(body, BINARY):
        response.set_data(bytes(body))
    else:
        pieces = _pieces(body, _charset(response.headers))
        response.response = ClosingIterator(pieces, getattr(body, "close", None))


def _check_sequence(response: Response, method: str) -> None:
    body: Any = response.response
    charset = _charset(response.headers)
    text = None if charset == "utf-8" else getattr(response, TEXT_PIECE, None)
    was_text = text and body and body[0] is text
    if was_text:
        body = [body[0].decode(), *body[1:]]
    for piece in body:
        if type(piece) is not bytes:
            response.response = body = list(_pieces(body, charset))
            break
    # A length that counts characters would cut the body short.
    length = str(sum(map(len, body)))
    if (was_text or method != "HEAD") and response.headers.get("Content-Length", length) != length:
        response.headers["Content-Length"] = length


def _pieces(body: Any, charset: str) -> Iterator[bytes]:
    encoder = None
    for piece in body:
        if isinstance(piece, str):
            # One encoder for all pieces, as each new one would write a byte order mark.
            encoder = encoder or codecs.getincrementalencoder(charset)()
            yield _encode(piece, charset, encoder)
        elif isinstance(piece, (bytes, *BINARY)):
            yield bytes(piece)
        elif piece is not None:
            raise TypeError(
                f"a piece of the body is of type {type(piece).__name__}."
                " Give str or bytes, for example from json.dumps"
            )


def _charset(headers: Headers) -> str:
    return _charset_of(headers.get("Content-Type"))


@functools.lru_cache(maxsize=32)
def _charset_of(content_type: str | None) -> str:
    charset = parse_options_header(content_type)[1].get("charset") or "utf-8"
    return "utf-8" if charset.lower() in ("utf-8", "utf8") else charset


def _encode(text: str, charset: str, encoder: codecs.IncrementalEncoder | None = None) -> bytes:
    try:
        return encoder.encode(text, final=True) if encoder else text.encode(charset)
    except (UnicodeError, LookupError) as error:
        error.add_note(f"The text cannot be sent as {charset}. Encode it, and return bytes")
        raise


def _bad_status(status: object) -> str:
    return f"the status is {status!r}. Give an integer from 200 to 999"
