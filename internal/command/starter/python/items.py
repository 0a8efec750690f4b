"""A recrawl pipeline. It sees each item before it is stored."""

import recrawl


class Pipeline:
    def process_item(self, item: recrawl.Item) -> recrawl.Item:
        if not any(item.values()):
            raise recrawl.DropItem("no field has a value")
        item["checked"] = True
        return item


if __name__ == "__main__":
    recrawl.serve(Pipeline())
