-- Queries that tr.sql must answer as plain DuckDB does, over the tables of test_queries.py.
-- Those marked "spark" have a plan of their own kind and always run there; TAILRACE_SQL_SEEDS runs them all.

-- names and stars
SELECT * FROM a;
SELECT A.K, "x" AS "Odd ${name}" FROM A;
SELECT * EXCLUDE (s) REPLACE (x + 1 AS x) FROM a;
SELECT b.*, a.id AS other FROM a JOIN b ON a.k = b.k;
SELECT x + 1 AS next, next * 2 AS twice FROM a;
SELECT p, q FROM a AS t (p, q);
SELECT 1 AS one, NULL AS nothing;
SELECT * FROM (VALUES (1, 'a'), (2.5, NULL)) AS v (n, s);
SELECT * FROM (VALUES ([1, 2], 1), ([], NULL)) AS v (l, n);
WITH a AS (SELECT id FROM a WHERE k = 1), twice (n) AS (SELECT id * 2 FROM a) SELECT * FROM twice, a;

-- joins
SELECT a.id, b.id FROM a, b WHERE a.k = b.k AND x < y;
SELECT a.id, b.id, c.id FROM a, b c, b WHERE a.k = b.k AND b.y = c.y AND c.k > 0;
SELECT a.id, b.id FROM a CROSS JOIN b WHERE x + y = 3;
SELECT a.id, b.id FROM a JOIN b ON a.k + 1 = b.k;
SELECT a.id, b.id FROM a JOIN b ON a.k IS NOT DISTINCT FROM b.k;
SELECT a.id, b.id FROM a JOIN b ON a.k = b.k OR x = y;
SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND x > 1 AND y > 1; -- spark
SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k WHERE y IS NULL;
SELECT a.id, b.id FROM a LEFT JOIN b ON a.k = b.k AND x - y > 0; -- spark
SELECT a.id, b.id FROM a LEFT JOIN b ON x < y;
SELECT a.id, b.id FROM a LEFT JOIN b ON y > 2;
SELECT a.id, b.id FROM a RIGHT JOIN b ON a.k = b.k AND x * 2 > y;
SELECT a.id, b.id FROM a FULL JOIN b ON a.k = b.k AND x < y AND y > 1; -- spark
SELECT a.id, b.id FROM a FULL JOIN b ON a.k + 1 = b.k AND x > 0;
SELECT * FROM a JOIN b USING (k);
SELECT * FROM a FULL JOIN b USING (k, id);
SELECT k, a.k, b.k FROM a RIGHT JOIN b USING (k);
SELECT * FROM a NATURAL LEFT JOIN b;
SELECT k, c.id FROM a JOIN b USING (k) LEFT JOIN b c USING (k);
SELECT * FROM a SEMI JOIN b ON a.k = b.k AND x > y;
SELECT * FROM a ANTI JOIN b USING (k);
SELECT a.id, b.id, c.id FROM a, b RIGHT JOIN a c ON b.k = c.k WHERE a.id = c.id;
SELECT a.id, b.id, c.id FROM a, b LEFT JOIN a c ON a.k = c.k AND y = c.x WHERE a.id = b.id;
SELECT a.id, b.id, c.id FROM a LEFT JOIN (b JOIN a c ON b.y = c.x) ON a.k = b.k;
SELECT a.id, b.id, c.id FROM (a JOIN b ON a.k = b.k) LEFT JOIN a c ON b.y = c.x;
SELECT a.id, b.id, c.id FROM a LEFT JOIN b JOIN a c ON b.y = c.x ON a.k = b.k;
SELECT a.id, t.y FROM ((SELECT * FROM b) t JOIN a ON a.k = t.k);
SELECT id, item FROM a, UNNEST([k, x]) AS u (item) WHERE item > 0;
SELECT id, item, place FROM a CROSS JOIN UNNEST([k, x]) WITH ORDINALITY AS u (item, place);
SELECT * FROM UNNEST([3, 1]) AS u (n);

-- grouping
SELECT k, count(*), count(x), count(DISTINCT x), sum(x), avg(x), min(s), max(s) FROM a GROUP BY k;
SELECT k % 2 AS odd, sum(x) + k % 2 FROM a GROUP BY k % 2 HAVING count(*) > 1;
SELECT k + 1 AS next, s, count(*) AS n FROM a GROUP BY next, 2 HAVING n > 0;
SELECT k, s, max(x) FROM a GROUP BY ALL;
SELECT 1 AS one, round(avg(x), 1) FROM a GROUP BY one;
SELECT k FROM a GROUP BY k;
SELECT count(*), sum(x) FROM a WHERE id < 0;
SELECT 1 FROM a HAVING min(id) = 0;
SELECT k, count(*) FILTER (WHERE x > 1), sum(x) FILTER (WHERE s = 'a'), arg_min(id, id) FILTER (x > 1) FROM a GROUP BY k;
SELECT k, sum(DISTINCT x), avg(DISTINCT x), bool_and(x > 0), bool_or(x > 2), arg_max(id, id) FROM a GROUP BY k;
SELECT k, string_agg(s, ',' ORDER BY id DESC), string_agg(DISTINCT s, '' ORDER BY s DESC) FROM a GROUP BY k;
SELECT k, array_agg(id ORDER BY x NULLS LAST, id DESC), first(x ORDER BY id), last(s ORDER BY id) FROM a GROUP BY k;
SELECT stddev(x), var_pop(x), median(x), quantile_cont(x, 0.3), percentile_disc(0.3) WITHIN GROUP (ORDER BY x) FROM a;
SELECT k, s, sum(x), grouping(k, s) FROM a GROUP BY ROLLUP (k, s); -- spark
SELECT k, s, count(k) FROM a GROUP BY CUBE (k, s) HAVING grouping(s) = 0 OR k > 1;
SELECT k, s, count(*), avg(x), min(s), max(x), bool_and(x > 0), bool_or(x > 2) FROM a GROUP BY CUBE (k, s); -- spark
SELECT k % 2, count(*), count(x), sum(x), avg(x) FILTER (WHERE x > 2) FROM a WHERE id < 0 GROUP BY ROLLUP (k % 2);
SELECT k, s, count(DISTINCT x), median(x), sum(x) FROM a GROUP BY ROLLUP (k, s);
SELECT k, s FROM a GROUP BY ROLLUP (k, s), ROLLUP (k);
SELECT k, s, x FROM a GROUP BY x, GROUPING SETS ((k), (k, s), ());
SELECT DISTINCT k, x > 1 FROM a;

-- order and limits
SELECT id FROM a ORDER BY x DESC, id;
SELECT id, x FROM a ORDER BY x NULLS LAST, k DESC NULLS FIRST, 1 LIMIT 7 OFFSET 2; -- spark
SELECT -id AS id FROM a ORDER BY id OFFSET 5;
SELECT id FROM a ORDER BY x + k, id FETCH FIRST 3 ROWS ONLY;
SELECT k FROM a GROUP BY k ORDER BY sum(x) DESC, k;
SELECT DISTINCT k FROM a ORDER BY k + 1 DESC NULLS FIRST;
SELECT DISTINCT ON (k) k, id FROM a ORDER BY k, x DESC, id;
SELECT k, x FROM a ORDER BY ALL;
SELECT count(*) FROM (SELECT * FROM a ORDER BY id LIMIT 0);

-- windows
SELECT id, rank() OVER w, dense_rank() OVER w, sum(x) OVER w FROM a WINDOW w AS (PARTITION BY k ORDER BY x DESC);
SELECT id, lag(x) OVER (w ORDER BY id), lead(x, 2, -1) OVER (w ORDER BY id) FROM a WINDOW w AS (PARTITION BY k);
SELECT id, avg(x) OVER (ORDER BY id ROWS 2 PRECEDING), count(*) OVER (ORDER BY x RANGE BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM a;
SELECT id, last_value(x IGNORE NULLS) OVER (ORDER BY id), ntile(3) OVER (ORDER BY x NULLS LAST, id) FROM a;
SELECT id, count(*) FILTER (WHERE x > 1) OVER (PARTITION BY k), count(DISTINCT x) OVER () FROM a;
SELECT k, sum(sum(x)) OVER (ORDER BY k), rank() OVER (ORDER BY count(*)) FROM a GROUP BY k;
SELECT id, last_value(x) OVER (ORDER BY x), first_value(x IGNORE NULLS) OVER (ORDER BY x RANGE 1 PRECEDING) FROM a;
SELECT count(*) OVER () FROM a;
SELECT id FROM a QUALIFY row_number() OVER (PARTITION BY k ORDER BY id DESC) = 1;
SELECT id, 1 / (x - 1) FROM a WHERE x IS NOT NULL QUALIFY rank() OVER (ORDER BY x = 1) = 1;

-- set operations
SELECT k, x FROM a UNION SELECT k, y FROM b;
SELECT k, NULL AS y FROM a UNION ALL SELECT 1.5, y FROM b UNION ALL SELECT NULL, 3;
SELECT k, x FROM a INTERSECT SELECT k, y FROM b;
SELECT k, x FROM a EXCEPT SELECT k, y FROM b;
SELECT k FROM a INTERSECT ALL SELECT k FROM b;
SELECT k FROM a EXCEPT ALL SELECT k FROM b EXCEPT ALL SELECT 1; -- spark
SELECT k FROM a UNION ALL SELECT y FROM b INTERSECT SELECT x FROM a;
SELECT k FROM a UNION SELECT y FROM b UNION ALL SELECT 1;
(SELECT id FROM a ORDER BY id DESC LIMIT 2) UNION ALL (SELECT id FROM b ORDER BY id LIMIT 2) ORDER BY id LIMIT 3;

-- subqueries
SELECT id, (SELECT max(y) FROM b), (SELECT y FROM b WHERE id = 2), (SELECT y FROM b WHERE id < 0) FROM a;
SELECT id FROM a WHERE x IN (SELECT y FROM b);
SELECT id FROM a WHERE x NOT IN (SELECT y FROM b);
SELECT id FROM a WHERE x NOT IN (SELECT y FROM b WHERE y > 1);
SELECT id FROM a WHERE x NOT IN (SELECT y FROM b WHERE id < 0);
SELECT id FROM a WHERE (k, x) IN (SELECT k, y FROM b);
SELECT id FROM a WHERE x + 1 IN (SELECT y FROM b UNION SELECT 0) OR k = 1;
SELECT id, x IN (SELECT y / 2 FROM b), 2 IN (SELECT y FROM b), coalesce(x, 5) NOT IN (SELECT id FROM b) FROM a;
SELECT id, x IN (SELECT y FROM b), x NOT IN (SELECT y FROM b WHERE b.k = a.k) FROM a; -- spark
SELECT id, x > ANY (SELECT y FROM b WHERE b.k = a.k), x <= ALL (SELECT y FROM b WHERE b.k = a.k) FROM a;
SELECT id, x = ALL (SELECT y FROM b WHERE b.k = a.k), x <> ANY (SELECT y FROM b WHERE b.id = a.id) FROM a;
SELECT id, EXISTS (SELECT 1 FROM b WHERE y > 2), EXISTS (SELECT 1 FROM b WHERE y > x) FROM a; -- spark
SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE id < 0);
SELECT id FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND x > 1);
SELECT id FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND y - x > 0);
SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.k = a.k GROUP BY y HAVING count(*) > 1);
SELECT id FROM a WHERE EXISTS (SELECT count(*) FROM b WHERE b.k = a.k);
SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b, a c WHERE b.k = a.k AND c.x = b.y AND a.x IS NULL);
SELECT id FROM a WHERE EXISTS (SELECT 1 FROM b WHERE b.k = a.k AND y IN (SELECT x FROM a c WHERE c.id > a.id));
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k), (SELECT sum(y) + a.x FROM b WHERE y < a.x) FROM a; -- spark
SELECT id, (SELECT count(*) FROM b WHERE b.k = a.k HAVING count(*) <> 2), (SELECT x + 1) FROM a;
SELECT id, (SELECT y FROM b WHERE b.id = a.id), (SELECT DISTINCT b.k FROM b WHERE b.k = a.k) FROM a;
SELECT id, (SELECT b.id FROM b WHERE b.k = a.k ORDER BY y DESC, b.id LIMIT 1 OFFSET 1) FROM a;
SELECT id FROM a WHERE 2 IN (SELECT rank() OVER (ORDER BY y) FROM b WHERE b.k = a.k);
SELECT k, (SELECT count(*) FROM b WHERE b.k = a.k) FROM a GROUP BY k HAVING count(*) IN (SELECT id FROM b);
SELECT k, sum((SELECT max(y) FROM b WHERE b.id = a.id)) FROM a GROUP BY k;
SELECT (SELECT min(y) FROM b WHERE b.k = a.k) AS least, count(*) FROM a GROUP BY least;
SELECT id, (SELECT sum(item * place) FROM UNNEST([k, x]) WITH ORDINALITY AS u (item, place) WHERE item > 0) FROM a;
SELECT id FROM a WHERE EXISTS (SELECT 1 FROM UNNEST([k, x]) AS u (item) JOIN b ON b.id = item AND y > 1);
SELECT id FROM a ORDER BY (SELECT count(*) FROM b WHERE b.k = a.k), id;
SELECT a.id, b.id FROM a JOIN b ON a.k = b.k AND y = (SELECT max(y) FROM b c WHERE c.k = a.k);
SELECT id, sum((SELECT count(*) FROM b WHERE b.k = a.k)) OVER (ORDER BY id) FROM a;
