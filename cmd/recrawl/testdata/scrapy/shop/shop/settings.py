SPIDER_MODULES = ["shop.spiders"]
ITEM_PIPELINES = {"shop.components.Prices": 100, "shop.components.Lines": 200}
EXTENSIONS = {"scrapy.extensions.corestats.CoreStats": None, "shop.components.Totals": 0}
USER_AGENT = "shop-bot"
LOG_LEVEL = "WARNING"
TELNETCONSOLE_ENABLED = False
