"""A recrawl request plugin. It sees each request just before it is sent."""

import recrawl


class Middleware:
    def process_request(self, request: recrawl.Request) -> None:
        # It may also change request.url or request.body, or set request.proxy.
        request.headers["X-Attempt"] = str(request.attempt)


if __name__ == "__main__":
    recrawl.serve(Middleware())
