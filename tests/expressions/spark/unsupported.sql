-- Spark answers these. We could not answer alike, so we refuse them.
s RLIKE '\\bWorld\\b'
regexp_replace(s, '\\b\\w', '_')
substring_index('aaa', 'aa', -1)
to_date(ntz, 'yyyy')
substring_index(s, digits, 1)
cast(x AS string)
'it''s'
s RLIKE '(?=H)'
s RLIKE '(l)\\1'
s RLIKE 'l++'
regexp_replace(s, 'l*', '_')
date_format(ts, 'QQQ')
to_date(digits, 'yy')
tags = tags
rand(1)
i ^ j
transform(nums, n -> n + 1)
sum(i) OVER ()
s COLLATE UTF8_LCASE = 'hello world'
i ISNULL
i !< 7
s LIKE ANY ('H%', 'a%')
ts - INTERVAL '1 day 2 hours'
