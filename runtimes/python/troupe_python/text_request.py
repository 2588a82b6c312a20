"""Flask's request, without the places where Werkzeug replaces or drops what it cannot decode."""

import sys
from types import SimpleNamespace
from typing import IO, Any
from urllib.parse import parse_qsl
from wsgiref.types import WSGIEnvironment

from flask import Request
from werkzeug.datastructures import FileStorage, Headers, MultiDict
from werkzeug.exceptions import BadRequest
from werkzeug.formparser import FormDataParser, MultiPartParser
from werkzeug.http import parse_options_header

from troupe_python.header_text import TextHeaders

# What Werkzeug does in a query: a byte that is not text keeps its %XX form.
KEEP_ESCAPED = "werkzeug.url_quote"

Form = tuple[IO[bytes], MultiDict[str, str], MultiDict[str, FileStorage]]


def _charset(options: dict[str, str]) -> str:
    return options.get("charset") or "utf-8"


def _decode(body: bytes, charset: str) -> str:
    try:
        return body.decode(charset)
    except (UnicodeError, LookupError):
        cause = f"the request's body is not {charset!r} text. Name its charset in Content-Type"
        print(f"{cause}, or read its bytes with request.get_data()", file=sys.stderr)
        raise BadRequest(cause) from None


class _PartParser(MultiPartParser):
    """Gives each field as Latin-1, which keeps its bytes, and notes the charset that it names."""

    def __init__(self, **options: Any) -> None:
        super().__init__(cls=list, **options)  # type: ignore[arg-type]
        self.charsets: list[str] = []

    def get_part_charset(self, headers: Headers) -> str:
        self.charsets.append(_charset(parse_options_header(headers.get("Content-Type"))[1]))
        return "latin-1"


class _FormParser(FormDataParser):
    def _parse_urlencoded(
        self, stream: IO[bytes], mimetype: str, content_length: int | None, options: dict[str, str]
    ) -> Form:
        charset = _charset(options)
        text = _decode(stream.read(), charset)
        fields = parse_qsl(text, keep_blank_values=True, encoding=charset, errors=KEEP_ESCAPED)
        return stream, self.cls(fields), self.cls()

    def _parse_multipart(
        self, stream: IO[bytes], mimetype: str, content_length: int | None, options: dict[str, str]
    ) -> Form:
        parser = _PartParser(
            stream_factory=self.stream_factory,
            max_form_memory_size=self.max_form_memory_size,
            max_form_parts=self.max_form_parts,
        )
        fields: Any
        try:
            boundary = options.get("boundary", "").encode("ascii")
            fields, files = parser.parse(stream, boundary, content_length)
        except ValueError as error:
            # Werkzeug would give the function an empty form.
            cause = f"the request's body is not a multipart form with UTF-8 names: {error}"
            print(f"{cause}. Read its bytes with request.get_data()", file=sys.stderr)
            raise BadRequest(cause) from None
        decoded = [
            (name, _decode(value.encode("latin-1"), charset))
            for (name, value), charset in zip(fields, parser.charsets, strict=True)
        ]
        return stream, self.cls(decoded), self.cls(files)


class TextRequest(Request):
    form_data_parser_class = _FormParser

    def __init__(self, environ: WSGIEnvironment, *arguments: bool, **options: bool) -> None:
        super().__init__(environ, *arguments, **options)
        self.headers = TextHeaders(environ)
        if not self.path.isascii():
            path = environ["PATH_INFO"].encode("latin-1").decode(errors=KEEP_ESCAPED)
            self.path = "/" + path.lstrip("/")

    def get_data(
        self, cache: bool = True, as_text: bool = False, parse_form_data: bool = False
    ) -> Any:
        body = super().get_data(cache, False, parse_form_data)
        return _decode(body, _charset(self.mimetype_params)) if as_text else body

    def get_json(self, force: bool = False, silent: bool = False, cache: bool = True) -> Any:
        charset = _charset(self.mimetype_params)
        # `json` reads the UTF encodings from bytes, with or without a byte order mark.
        if charset.lower().startswith("utf"):
            return super().get_json(force, silent, cache)
        json = self.json_module

        def loads(body: bytes) -> Any:
            try:
                text = body.decode(charset)
            except LookupError as error:
                # Only a ValueError gives 400, or None if `silent`.
                raise ValueError(error) from None
            return json.loads(text)

        self.json_module = SimpleNamespace(loads=loads)
        try:
            return super().get_json(force, silent, cache)
        finally:
            self.json_module = json
