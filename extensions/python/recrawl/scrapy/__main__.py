"""`describe` reads the plugin's settings from standard input and prints what the project has. `serve` runs a spider."""

import contextlib
import json
import logging
import sys
import warnings

import scrapy
from scrapy.exceptions import ScrapyDeprecationWarning

from ..server import serve_roles

OLDEST_SCRAPY = (2, 14)

if scrapy.version_info < OLDEST_SCRAPY:
    sys.exit(f"it has Scrapy {scrapy.__version__}, and needs 2.14 or later: pip install --upgrade scrapy")

# An unchanged project is not to be nagged on each batch.
warnings.simplefilter("ignore", ScrapyDeprecationWarning)
logging.getLogger("scrapy").setLevel(logging.WARNING)
# It warns that RefererMiddleware is off, whose work recrawl does.
logging.getLogger("scrapy.downloadermiddlewares.redirect").setLevel(logging.ERROR)

if sys.argv[1:] == ["describe"]:
    from .describe import describe

    with contextlib.redirect_stdout(sys.stderr):
        description = describe(json.load(sys.stdin))
    print(f"\n{json.dumps(description)}")
else:
    from .roles import ScrapyRoles

    serve_roles(ScrapyRoles)
