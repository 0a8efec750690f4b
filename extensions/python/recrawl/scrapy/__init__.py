"""Runs a spider of a Scrapy project on Scrapy's own classes, while recrawl fetches, queues and stores.

One process serves one batch of one spider, as `scrapy crawl` would, so no state leaks from batch to batch.
"""
