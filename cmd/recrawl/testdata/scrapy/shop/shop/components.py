import json
from pathlib import Path

from scrapy.exceptions import DropItem
from scrapy.extensions.corestats import CoreStats


class Prices:
    def process_item(self, item, spider):
        if item.get("price") == 13:
            raise DropItem("unlucky")
        spider.crawler.stats.inc_value("prices/sum", item.get("price", 0))
        return item


class Lines:
    def open_spider(self):
        self.file = Path("lines.txt").open("w")  # noqa: SIM115

    async def process_item(self, item):
        self.file.write("item\n")
        return item

    def close_spider(self):
        self.file.close()


class Totals(CoreStats):
    def item_scraped(self, item, spider):
        super().item_scraped(item, spider)
        self.stats.inc_value(f"by_class/{type(item).__name__}")

    def spider_closed(self, spider, reason):
        super().spider_closed(spider, reason)
        Path("stats.json").write_text(json.dumps(self.stats.get_stats(), default=str))
