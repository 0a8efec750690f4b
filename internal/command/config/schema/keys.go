package schema

import "github.com/recrawl/recrawl/plugins"

// definitions are the shapes that stand in several places, or within themselves.
func definitions() Keys {
	return Keys{
		"spider":    table(spiderKeys(), fetchingKeys(), limitKeys()),
		"selector":  either(text, table(selectorKeys())),
		"condition": either(text, table(selectorKeys(), Keys{"equals": anything.says("The match must equal this value, or one of a list.")})),
		"field":     either(text, table(selectorKeys(), fieldKeys())),
		"follow":    either(text, table(selectorKeys(), requestKeys(), followKeys())),
		"tls": table(Keys{
			"min_version": choice("1.0", "1.1", "1.2", "1.3").says("The oldest version of TLS to accept."),
			"ca":          text.says("A file of more certificates to trust."),
		}),
	}
}

func topLevelKeys() Keys {
	stats := table(Keys{"mongo": text.says("A MongoDB URI for the stats. By default they are kept with the store.")})
	plugin := table(Keys{
		"use":          choice(plugins.Optional()...).says("The shipped plugin to run. By default, the one of this table's name."),
		"command":      texts.says("The program to run, with its arguments, in this file's folder."),
		"spiders":      texts.says("The spiders that it serves. By default all, or those whose code it is."),
		"processes":    integer.says("How many processes share the pages of a spider in code. By default 1."),
		"call_timeout": text.says(`How long one call may take, such as "30s".`),
	})
	return Keys{
		"timezone":    text.says(`The zone of schedules, report days and {today}, such as "Asia/Shanghai". By default the machine's.`),
		"store":       text.says(`A folder on a local disk, or the URI of a MongoDB replica set. By default "data".`),
		"listen":      text.says(`The address of the dashboard. By default "127.0.0.1:8780".`),
		"token":       text.says("The dashboard's password. It is needed where other machines can reach the address."),
		"browser":     text.says("The path of Chromium or Chrome, if it is not on PATH."),
		"max_running": integer.says("How many batches run at once. The rest wait their turn. By default 16."),
		"files":       text.says(`Where downloaded files go: a folder, or s3://bucket/prefix. By default "files".`),
		"keep_pages":  either(text, integer, boolean).says(`The room for all kept pages, or false to keep none. By default "10GiB".`),
		"include":     texts.says(`More files of spiders, templates and plugins, such as "spiders/*.toml". ** stands for any folders.`),
		"defaults":    ref("spider").says("Settings that every spider inherits."),
		"templates":   named(ref("spider")).says("Settings for spiders to extend. A template never runs."),
		"spiders":     named(ref("spider")).says("The spiders, by name."),
		"plugins": table(Keys{"stats": stats.says("The plugin that is always on.")}).orNamed(plugin.orNamed(anything)).
			says("The plugins, by name. All other keys of a plugin are its own settings."),
	}
}

func spiderKeys() Keys {
	checks := table(Keys{
		"min_items":     integer.says("The fewest items of a batch. By default 1."),
		"max_drop":      number.says("The share by which a source's items may fall. By default 0.5."),
		"max_fill_drop": number.says("How far the share of items that have a field may fall. By default 0.5."),
		"max_failed":    number.says("The share of tasks that may fail. By default 0.1."),
	})
	login := table(requestKeys(), Keys{
		"expect":   ref("condition").says("What the answer to a good login has."),
		"accounts": anything.says("A list of tables, each with one account's values for the form or the body."),
	})
	return Keys{
		"extends":      text.says("The template to inherit from. Tables merge key by key, and all else is replaced."),
		"vars":         named(anything).says("Values for {name} in urls and in every template, after the task's fields."),
		"owner":        text.says("Who looks after the spider."),
		"tags":         texts.says("Labels to pick spiders by."),
		"renamed_from": text.says("The spider's former name, whose batches, stats and rows it keeps."),
		"tasks":        table(requestKeys(), taskKeys(), sourceKeys()).says("Where the first tasks come from."),
		"pages":        named(table(ruleKeys())).says("The page rules, by name."),
		"plugin":       text.says("The plugin that is the spider's code, in place of pages."),
		"source":       text.says("A template for the label that stats are counted under. By default the spider's name."),
		"key":          texts.says("The fields that identify an item within its source."),
		"schedule":     text.says(`Cron fields such as "0 3 * * MON", "0 3 L * *" or "0 3 * * MON#2"; "@weekly"; or "@every 7d".`),
		"overlap":      choice("queue", "skip").says("What becomes of a slot that comes while a batch runs."),
		"catch_up":     boolean.says("Run the latest slot that was missed while recrawl was down. By default true."),
		"mode":         choice("full", "incremental").says("Whether a batch reads again the pages that gave items before."),
		"checks":       either(boolean, checks).says("What holds a batch back, or false."),
		"keep_pages":   boolean.says("Whether its pages are kept for reparse and repair. By default true."),
		"keep":         integer.says("How many batches to keep. By default all."),
		"max_depth":    integer.says("How many links a page may be from a first task."),
		"max_pages":    integer.says("The batch stops after this many pages."),
		"max_duration": text.says(`The batch stops after this long, such as "2h".`),
		"login":        login.says("The form to log in by."),
	}
}

func fetchingKeys() Keys {
	host := table(limitKeys(), Keys{
		"headers": named(text).says("More headers for this host."),
		"tls":     ref("tls").says("The TLS settings for this host."),
	})
	return Keys{
		"concurrency":   integer.says("Pages under way at once. By default 32."),
		"timeout":       text.says(`For one request, its body included. By default "30s".`),
		"retries":       integer.says("Attempts after the first. By default 3."),
		"retry_delay":   text.says(`The first wait before a retry, which doubles. By default "1s".`),
		"give_up_after": text.says(`How long to wait for a host, a task source or a plugin that is down. By default "15m".`),
		"max_body":      either(text, integer).says(`The largest body, after decompression. By default "32MiB".`),
		"robots":        boolean.says("Obey robots.txt. By default true."),
		"headers":       named(text).says("Headers for the hosts of the first tasks."),
		"tls":           ref("tls").says("The TLS settings for all hosts."),
		"proxies": either(texts, table(Keys{
			"api":      text.says("A vendor's URL that gives proxies, as JSON or one on each line."),
			"each":     text.says("The JSON path of their list."),
			"ttl":      text.says(`How long each lasts. By default "5m".`),
			"scheme":   choice("http", "https", "socks5", "socks5h").says("For those that name none. By default http."),
			"user":     text.says("For those that name none."),
			"password": text.says("For those that name none."),
		})).says("http://, https:// or socks5:// URLs, used in turn; or a vendor's API."),
		"retry_statuses": anything.says("A list of the statuses by which the site refuses a request, such as [403]."),
		"max_file":       either(text, integer).says(`The largest file to download. By default "4GiB".`),
		"allow_hosts":    texts.says("More hosts to follow links to. *.a.example includes a.example, and * is any."),
		"hosts":          named(host).says("Settings for single hosts."),
		"encoding":       text.says("Overrides the label of every page, and encodes queries and forms."),
	}
}

func limitKeys() Keys {
	return Keys{
		"per_host": integer.says("Requests at once to one host. By default 4."),
		"rate":     number.says("Requests per second to one host. By default there is no limit."),
		"burst":    integer.says("How many requests may go at once after a lull. By default 1."),
	}
}

func requestKeys() Keys {
	return Keys{
		"url":      text.says("A template for the URL."),
		"method":   text.says("By default GET, or POST with a form or a body."),
		"form":     named(anything).says("Templates, sent as a form."),
		"body":     either(named(anything), Shape{Type: "array"}).says("Templates, sent as JSON."),
		"priority": either(integer, text).says("Higher goes first, among the tasks of one host. It may be a template."),
	}
}

func taskKeys() Keys {
	return Keys{
		"page":       text.says("The page rule of the first tasks. It may be left out where there is one."),
		"stamp":      text.says("A template. While it is unchanged, the page's last result is reused without a request."),
		"match":      text.says("Only rows whose URL matches this regular expression."),
		"encoding":   text.says(`Of a file that is not UTF-8, such as "gbk".`),
		"delimiter":  text.says("The character that parts a file's columns, if it is not found."),
		"sheet":      text.says("The sheet of a workbook that holds the tasks."),
		"header_row": integer.says("The row of a file that names its columns, if it is not found."),
		"columns":    texts.says("The columns of a file without a header."),
		"on_done":    text.says("As on_done in sql."),
		"on_failed":  text.says("As on_failed in sql."),
	}
}

func sourceKeys() Keys {
	return Keys{
		"urls":    texts.says("URLs. They may hold ranges such as {1..100}, vars, {today} and {yesterday}."),
		"file":    text.says("A file of tasks: CSV, Excel, JSON or lines."),
		"sitemap": texts.says("The URLs of sitemaps, or of a robots.txt that names them."),
		"spider":  text.says("The spider whose items are the tasks."),
		"sql": table(Keys{
			"dsn":       text.says("The database."),
			"query":     text.says("The query whose rows are the tasks."),
			"on_done":   text.says("A statement to run for each first task that is done."),
			"on_failed": text.says("A statement to run for each first task that has failed."),
		}).says("Tasks from an SQL query."),
		"mongo": table(Keys{
			"uri":        text.says("The server and the database."),
			"collection": text.says("The collection whose documents are the tasks."),
			"filter":     anything.says("Which documents to take."),
			"projection": anything.says("Which fields to take."),
		}).says("Tasks from a MongoDB collection."),
		"api": table(Keys{
			"url":        text.says("A template that may read {page} and {next}."),
			"headers":    named(text).says("Headers for this API alone."),
			"each":       text.says("The path of the list. By default the answer is the list."),
			"next":       text.says("The path of the next URL, or of a cursor."),
			"first_page": integer.says("Where {page} starts."),
			"expect":     ref("condition").says("What a good answer has."),
		}).says("Tasks from a JSON API."),
		"redis": table(Keys{
			"url":  text.says("The server, as redis://host:6379/0."),
			"list": text.says("The list to take tasks from."),
			"wait": text.says(`How long the list must stay empty to end the source. By default "5s".`),
		}).says("Tasks from a Redis list."),
		"rabbitmq": table(Keys{
			"url":   text.says("The server, as amqp://user:password@host:5672/vhost."),
			"queue": text.says("The queue to take tasks from."),
			"wait":  text.says(`How long the queue must stay empty to end the source. By default "5s".`),
		}).says("Tasks from a RabbitMQ queue."),
	}
}

func ruleKeys() Keys {
	paginate := table(Keys{
		"param": text.says("The parameter to count up."),
		"until": untilKey(),
		"start": integer.says("The value that a request without the parameter stands for."),
		"step":  integer.says("What to add for each page. By default 1."),
	})
	render := table(Keys{"wait_for": text.says("A CSS selector that must match before the page is read.")})
	return Keys{
		"fields":    named(ref("field")).says("One item for the page, or for each match of each."),
		"each":      ref("selector").says("Fields and follows start at each match."),
		"include":   texts.says("Fields of the task, or vars, to copy into the item."),
		"follow":    list(ref("follow")).says("The links to follow."),
		"paginate":  paginate.says("Counts a parameter up until a page is empty or repeats."),
		"expect":    ref("condition").says("A page that fails this is retried."),
		"gone":      ref("condition").says("A page that matches this counts as a 404."),
		"key":       texts.says("This rule's items are a kind of their own, with this key."),
		"fresh_for": text.says(`Reuse results of this age without a request, such as "7d".`),
		"render":    either(boolean, render).says("Load the page in Chromium."),
	}
}

func selectorKeys() Keys {
	return Keys{
		"css":    text.says("A CSS selector. It may end in ::text, ::attr(name) or ::html."),
		"xpath":  text.says("An XPath expression."),
		"json":   text.says("A path into JSON: the page's, or that which the match holds."),
		"re":     text.says("A regular expression. Its first group is the value."),
		"value":  anything.says("A template or a constant, in place of a selector."),
		"label":  text.says("The value that stands with this label: the next cell, the dd, or the rest of the line."),
		"pairs":  text.says("A CSS selector. It gives an object of that element's labels and values."),
		"header": text.says("A header of the response."),
		"rel":    text.says(`With header = "Link", the relation whose URL is wanted.`),
		"from":   choice("page").says("Start at the page, not at the match of each."),
	}
}

func fieldKeys() Keys {
	return Keys{
		"type":     choice("string", "int", "number", "url", "time", "bool", "text", "file").says("How the text is read."),
		"all":      boolean.says("Give a list of every match."),
		"each":     ref("selector").says("With fields, gives a list of objects."),
		"fields":   named(ref("field")).says("The fields of each object."),
		"required": boolean.says("Drop an item that has no value for it."),
		"default":  anything.says("The value where there is none."),
		"compare":  boolean.says("With false, a change in this field alone does not make the item changed."),
		"decimal":  choice(".", ",").says("The decimal mark of a number."),
		"layout":   text.says(`How a time is written, such as "%d/%m/%Y".`),
	}
}

func followKeys() Keys {
	return Keys{
		"page":    text.says("The rule for the linked page. It may be left out where there is one."),
		"carry":   named(ref("field")).says("Fields, starting at the link, for the new task."),
		"match":   text.says("A regular expression that the URL must match."),
		"headers": named(anything).says("Templates for headers, such as a token from the page."),
		"merge":   boolean.says("The item goes on to the linked page, which adds its fields."),
		"until":   untilKey(),
		"stamp":   ref("selector").says("A template or a selector. While it is unchanged, the page's last result is reused."),
	}
}

func untilKey() Shape {
	return either(choice("seen"), table(Keys{
		"older_than": text.says(`The age at which rows are old, such as "7d".`),
		"field":      text.says("The field or carried field that has their time."),
	})).says("Ends the paging of an incremental spider at a page that has nothing new, or only old rows.")
}
