"""A recrawl subscriber. Add a method for any other signal, named after it."""

import recrawl


class Subscriber:
    def item_scraped(self, signal: recrawl.Signal) -> None:
        # A signal comes at least once: after a crash, the last ones come again.
        if signal.item.change == "changed":
            print(f"{signal.item.key} is now {signal.item.fields}")

    def spider_closed(self, signal: recrawl.Signal) -> None:
        print(f"batch {signal.batch} of {signal.spider} is {signal.status.state}: {signal.status.counts.items} items")


if __name__ == "__main__":
    recrawl.serve(Subscriber())
