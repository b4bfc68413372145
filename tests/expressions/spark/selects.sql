SELECT count(*) FROM t
SELECT count(*) AS n FROM t WHERE j = 0 OR s IS NULL;
SELECT sum(price) / count(DISTINCT g) FROM t AS o WHERE o.price > 0
SELECT max(t.address.zip) FROM t
SELECT count(*) FROM t WHERE j <> 0 AND 10 / j > 1
SELECT count(*) FROM t WHERE x > 1e300
SELECT count(*) FROM (SELECT g FROM t GROUP BY g HAVING count(*) > 1)
SELECT count(*) FROM (SELECT g, count(*) AS n FROM t GROUP BY 1 HAVING n > 2) AS d
SELECT max(n) FROM (SELECT year(ts) AS yr, count(*) n FROM t GROUP BY yr)
SELECT max(n) FROM (SELECT count(*) n FROM t GROUP BY upper(substr(s, 1, 1)), date_trunc('day', ts))
SELECT count(*) FROM (SELECT sum(j) AS j FROM t GROUP BY g HAVING j > 0)
SELECT count(*) FROM (SELECT g + 10 AS g FROM t GROUP BY g HAVING g > 3)
SELECT count(*) FROM (SELECT DISTINCT j, flag FROM t)
SELECT count(i) FROM (SELECT * FROM t WHERE flag)
SELECT count(*) FROM t WHERE y > (SELECT avg(y) FROM t)
SELECT count(*) FROM t WHERE j IN (SELECT g FROM t)
SELECT count(*) FROM t WHERE g NOT IN (SELECT j FROM t)
SELECT (SELECT count(j) FROM t) / (SELECT count(*) FROM t)
WITH sizes AS (SELECT g, count(*) AS n FROM t GROUP BY g), large AS (SELECT n FROM sizes WHERE n > 1) SELECT avg(n) FROM large
SELECT y FROM t ORDER BY y LIMIT 1
SELECT y FROM t ORDER BY y DESC LIMIT 1
SELECT -j AS j FROM t ORDER BY j NULLS LAST LIMIT 1
SELECT count(*) FROM t GROUP BY g ORDER BY count(*) DESC, g LIMIT 1
SELECT median(y) FROM t
SELECT max(i) FROM t WHERE false
SELECT count_if(flag) FROM t WHERE false
SELECT j FROM t GROUP BY g
