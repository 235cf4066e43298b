"""The expression benchmark's cases: each as Tailrace spells it, and as one would write it by hand in DuckDB."""

LOG = r'^(\S+) \S+ \S+ \[([^\]]+)\] "(\w+) (\S+) [^"]*" (\d+) (\d+)$'
STAMP = "%d/%b/%Y:%H:%M:%S %z"
ZONE = "Europe/Paris"
CONSTANTS = {"LOG": LOG, "STAMP": STAMP, "ZONE": ZONE}
FIELDS = """n k x price discount day moment instant digits fraction flag iso_day iso_moment iso_instant local_day stamp
    line title street hexadecimal base64 numbers words pairs""".split()  # noqa: SIM905
INPUT = f"""
    SELECT i AS n, i % 1000 + 1 AS k, (hash(i) % 10000000) / 100 AS x,
        (i % 99991 / 10)::DECIMAL(15,2) AS price, (i % 11 / 100)::DECIMAL(15,2) AS discount,
        DATE '2000-01-01' + (i % 9000)::INT AS day, TIMESTAMP '2000-01-01' + to_seconds(i * 47) AS moment,
        make_timestamptz(epoch_us(moment)) AS instant,
        (i * 7919 % 1000003)::VARCHAR AS digits, x::VARCHAR AS fraction, (i % 3 = 0)::VARCHAR AS flag,
        day::VARCHAR AS iso_day, moment::VARCHAR AS iso_moment, strftime(moment, '%Y-%m-%dT%H:%M:%SZ') AS iso_instant,
        strftime(day, '%d/%m/%Y') AS local_day, strftime(moment, '{STAMP.replace("%z", "+0200")}') AS stamp,
        '10.' || i % 255 || '.3.4 - - [' || stamp || '] "GET /page/' || i || ' HTTP/1.1" 200 ' || i % 5000 AS line,
        'The movie number ' || hash(i, 1) % 1000000 AS title, 'Улица Мира, дом ' || hash(i, 2) % 1000000 AS street,
        hex(digits) AS hexadecimal, to_base64(encode(title)) AS base64,
        [k, n, k % 7, n % 13] AS numbers, [digits, flag, iso_day] AS words, MAP {{'a': n, 'b': k}} AS pairs
    FROM range(?) numbers(i)
"""

# The first of each pair is Python, in which a field's name stands for its column.
CASES = {
    "arithmetic": {
        "integer arithmetic": ("n * k + n % k", "n * k + n % k"),
        "decimal arithmetic": ("price * (1 - discount) * (1 + discount)", "price * (1 - discount) * (1 + discount)"),
        "float arithmetic": ("x * 2 + x / k", "x * 2 + x / k"),
        "integer //": ("n // k", "n // k"),
        "decimal //": ("price // (discount + 1)", "floor(price / (discount + 1))::BIGINT"),
        "float //": ("x // k", "floor(x / k)"),
        "power": ("x ** 1.5", "x ** 1.5"),
        "abs": ("(k - 500).abs()", "abs(k - 500)"),
        "round a float": ("x.round(1)", "round(x, 1)"),
        "round a decimal": ("price.round(1)", "round(price, 1)"),
        "round an integer": ("n.round(-2)", "round(n, -2)"),
        "floor": ("x.floor()", "floor(x)::BIGINT"),
        "log and sqrt": ("(x + 1).log() + x.sqrt()", "ln(x + 1) + sqrt(x)"),
        "sin": ("x.sin()", "sin(x)"),
        "conditions": ("tr.when(k > 500, n).otherwise(tr.least(n, k))", "if(k > 500, n, least(n, k))"),
        "is_in": ("digits.is_in(['1', '22', '333'])", "digits IN ('1', '22', '333')"),
    },
    "casts": {
        "text to integer": ("digits.cast(int)", "digits::BIGINT"),
        "text to float": ("fraction.cast(float)", "fraction::DOUBLE"),
        "text to decimal": ("fraction.cast('decimal(12,2)')", "fraction::DECIMAL(12, 2)"),
        "text to bool": ("flag.cast(bool)", "flag::BOOLEAN"),
        "text to date": ("iso_day.cast('date')", "iso_day::DATE"),
        "text to timestamp": ("iso_moment.cast('timestamp')", "iso_moment::TIMESTAMP"),
        "text to instant": (
            "iso_instant.cast('instant').dt.epoch('microsecond')",
            "epoch_us(iso_instant::TIMESTAMPTZ)",
        ),
        "integer to text": ("n.cast(str)", "n::VARCHAR"),
        "float to text": ("x.cast(str)", "x::VARCHAR"),
        "timestamp to text": ("moment.cast(str)", "moment::VARCHAR"),
        "float to integer": ("x.cast(int)", "trunc(x)::BIGINT"),
        "float to decimal": ("x.cast('decimal(12,2)')", "x::DECIMAL(12, 2)"),
        "decimal to float": ("price.cast(float)", "price::DOUBLE"),
    },
    "text": {
        "concat": ("title + digits", "title || digits"),
        "lower": ("street.str.lower()", "lower(street)"),
        "upper": ("title.str.upper()", "upper(title)"),
        "upper, in Cyrillic": ("street.str.upper()", "upper(street)"),
        "strip": ("line.str.strip()", "trim(line)"),
        "slice": ("title.str.slice(4, 15)", "substr(title, 5, 15)"),
        "tail": ("street.str.tail(3)", "right(street, 3)"),
        "find": ("street.str.find('7')", "instr(street, '7') - 1"),
        "like": ("title.str.like('%r 7%1')", "title LIKE '%r 7%1'"),
        "replace": ("title.str.replace('movie', 'film')", "replace(title, 'movie', 'film')"),
        "split": ("title.str.split(' ').list.get(3)", "split_part(title, ' ', 4)"),
        "pad": ("digits.str.pad_start(10, '0')", "lpad(digits, 10, '0')"),
        "zfill": ("digits.str.zfill(10)", "lpad(digits, 10, '0')"),
        "repeat": ("digits.str.repeat(3)", "repeat(digits, 3)"),
        "reverse": ("title.str.reverse()", "reverse(title)"),
        "strip_prefix": ("title.str.strip_prefix('The ')", "if(title ^@ 'The ', title[5:], title)"),
        "md5": ("title.digest('md5')", "md5(title)"),
        "hash": ("title.hash()", "('0x' || md5(title)[:15])::BIGINT"),
        "from hex": ("hexadecimal.str.decode('hex')", "unhex(hexadecimal)"),
        "from base64": ("base64.str.decode('base64')", "from_base64(base64)"),
    },
    "regexes": {
        "contains": (r"title.str.contains(r'\d{3}7$')", r"regexp_matches(title, '\d{3}7$')"),
        "contains a word": (r"title.str.contains(r'\b77\d+\b')", r"regexp_matches(title, '\b77\d+\b')"),
        "extract": (r"title.str.extract(r'number (\d+)')", r"regexp_extract(title, 'number (\d+)', 1)"),
        "extract, in Cyrillic": (r"street.str.extract(r'дом (\d+)')", r"regexp_extract(street, 'дом (\d+)', 1)"),
        "groups": (
            "line.str.groups(LOG).list.get(3)",
            f"regexp_extract(line, '{LOG}', ['a', 'b', 'c', 'd', 'e', 'f']).d",
        ),
        "extract_all": (r"title.str.extract_all(r'\w+').list.len()", r"len(regexp_extract_all(title, '\w+'))"),
        "replace a regex": (r"title.str.replace(r'\s+', '_')", r"regexp_replace(title, '\s+', '_', 'g')"),
        "split at a regex": (r"title.str.split(r'\s+').list.len()", r"len(string_split_regex(title, '\s+'))"),
    },
    "times": {
        "parse a time": (
            "stamp.str.to_datetime(STAMP).dt.epoch('microsecond')",
            f"epoch_us(strptime(stamp, '{STAMP}'))",
        ),
        "parse a date": ("local_day.str.to_date('%d/%m/%Y')", "strptime(local_day, '%d/%m/%Y')::DATE"),
        "strftime": ("moment.dt.strftime('%d.%m.%Y %H:%M')", "strftime(moment, '%d.%m.%Y %H:%M')"),
        "parts": ("moment.dt.year() + moment.dt.hour()", "year(moment) + hour(moment)"),
        "week": ("day.dt.week()", "weekofyear(day)"),
        "add days": ("moment.dt.add(days=k)", "moment + to_days(k::INT)"),
        "add months": ("day.dt.add(months=k)", "(day + to_months(k::INT))::DATE"),
        "days since": ("moment.dt.since(day, 'day')", "date_sub('day', day::TIMESTAMP, moment)"),
        "months since": ("moment.dt.since(day, 'month')", "date_sub('month', day::TIMESTAMP, moment)"),
        "truncate": ("moment.dt.truncate('month')", "date_trunc('month', moment)"),
        "date of parts": ("tr.date(k + 1000, 5, 17)", "make_date(k + 1000, 5, 17)"),
        "from epoch": ("tr.from_epoch(n, 'second').dt.epoch('microsecond')", "epoch_us(make_timestamp(n * 1000000))"),
        "to a zone": ("instant.dt.to_zone(ZONE)", f"timezone('{ZONE}', instant)"),
        "from a zone": ("moment.dt.from_zone(ZONE).dt.epoch('microsecond')", f"epoch_us(timezone('{ZONE}', moment))"),
    },
    "collections": {
        "item": ("numbers.list.get(1)", "numbers[2]"),
        "list contains": ("numbers.list.contains(7)", "list_contains(numbers, 7)"),
        "list slice": ("numbers.list.slice(1, 2).list.len()", "len(numbers[2:3])"),
        "list sort": ("numbers.list.sort().list.get(1)", "list_sort(numbers)[2]"),
        "list unique": ("numbers.list.unique().list.len()", "len(list_distinct(numbers))"),
        "list max": ("numbers.list.max()", "list_max(numbers)"),
        "list sum": ("numbers.list.sum()", "list_sum(numbers)"),
        "list join": ("words.list.join(',')", "array_to_string(words, ',')"),
        "map value": ("pairs.map.get('b')", "pairs['b']"),
    },
}

# Some of the cases, as one would write them by hand in Spark.
ON_SPARK = {
    "text to integer": "CAST(digits AS BIGINT)",
    "text to timestamp": "CAST(iso_moment AS TIMESTAMP_NTZ)",
    "decimal //": "CAST(floor(price / (discount + 1)) AS BIGINT)",
    "contains a word": r"title RLIKE r'\b77\d+\b'",
    "groups": f"regexp_extract(line, r'{LOG}', 4)",
    "replace a regex": r"regexp_replace(title, r'\s+', '_')",
    "split at a regex": r"size(split(title, r'\s+'))",
    "parse a time": "unix_micros(to_timestamp(stamp, 'dd/MMM/yyyy:HH:mm:ss Z'))",
    "strftime": "date_format(moment, 'dd.MM.yyyy HH:mm')",
}
