"""A recrawl spider. With parsel installed, a response also has css and xpath."""

import re
from collections.abc import Iterator
from typing import Any

import recrawl


class Spider:
    def configure(self, settings: dict[str, Any]) -> None:
        self.url = settings["url"]

    def start_tasks(self) -> Iterator[recrawl.Task]:
        yield recrawl.Task(self.url, self.parse)

    def parse(self, response: recrawl.Response) -> Iterator[dict[str, Any] | recrawl.Task]:
        # To go on to another page: yield response.follow(link, self.parse_other, fields={...})
        title = re.search(r"<title>(.*?)</title>", response.text, re.DOTALL)
        yield {"title": title and title[1].strip()}


if __name__ == "__main__":
    recrawl.serve(Spider())
