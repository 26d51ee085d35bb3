"""The least HTTP client that can time a query: `http.client` spends longer on the headers than a short query takes."""

import socket

from harness.client import VarveError
from harness.waiting import LOOPBACK


class KeepAlive:
    def __init__(self, port: int, path: str = "/sql") -> None:
        self._socket = socket.create_connection((LOOPBACK, port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reader = self._socket.makefile("rb", 1 << 16)
        self._head = f"POST {path} HTTP/1.1\r\nHost: {LOOPBACK}:{port}\r\nContent-Length: ".encode()

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def execute(self, sql: str) -> bytes:
        """Returns the whole body of the answer."""
        text = sql.encode()
        self._socket.sendall(b"%b%d\r\n\r\n%b" % (self._head, len(text), text))
        status = int(self._line().split()[1])
        length = None
        while (header := self._line()) != b"\r\n":
            if header[:15].lower() == b"content-length:":
                length = int(header[15:])
        body = self._chunks() if length is None else self._reader.read(length)
        if status != 200:
            raise VarveError(status, body)
        return body

    def _line(self) -> bytes:
        if not (line := self._reader.readline()):
            raise ConnectionError("the server closed the connection")
        return line

    def _chunks(self) -> bytes:
        chunks = []
        while size := int(self._line(), 16):
            chunks.append(self._reader.read(size))
            self._line()
        while self._line() != b"\r\n":  # Trailers.
            pass
        return b"".join(chunks)
