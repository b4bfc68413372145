upper(s)
ucase(digits)
lower(s)
lcase('ΣΑΣ. Σ')
length(s)
length(raw)
length(i)
len(s)
char_length(s)
character_length(digits)
octet_length(s)
ascii(s)
trim(s)
ltrim(s)
rtrim(s)
btrim(s)
btrim(s, 'Hd')
trim(BOTH 'Hd' FROM s)
trim(LEADING ' H' FROM s)
trim(TRAILING 'c,' FROM s)
trim('H', s)
ltrim('H', s)
rtrim('d', s)
s || digits
'n' || i || flag || d
concat(s, '-', j)
concat(price)
concat_ws('-', s, digits, j)
concat_ws('', tags, s)
concat_ws(digits, 'a', 'b')
substring(s, 2, 3)
substring(s, 0, 3)
substring(s, -3)
substring(s, -3, 2)
substring(s, -8, 4)
substring(s, 2, -1)
substr(s, j, 2)
substr(s, 1, j)
substr(s, 50)
substring(s FROM 2 FOR 2)
substr(d, 1, 7)
left(s, 2)
left(s, j)
right(s, 2)
right(s, j)
lpad(s, 8, '*-')
lpad(j, 3, '0')
lpad(s, 3, '')
rpad(s, 8)
rpad(s, -1, 'x')
replace(s, 'l', 'L')
replace(s, ',')
replace(s, '', 'x')
translate(s, 'lo,', '01')
translate(s, 'll', 'ab')
instr(s, 'o')
instr(s, '')
instr(s, 'x')
locate('o', s)
position('o' IN s)
contains(s, 'World')
contains(s, '')
startswith(s, 'He')
endswith(s, digits)
split(s, ',')
split(s, '\\s+')
split(s, '[, ]')[0]
split('a.b', '\\.')
split(',a,', ',')
size(split(s, ','))
split_part(s, ',', 2)
split_part(s, ',', -1)
split_part(s, ',', j)
split_part(s, '', 1)
substring_index(s, ',', 2)
substring_index(s, ',', -2)
substring_index(s, 'l', j)
substring_index(s, ',', -20)
md5(s)
sha1(s)
sha2(s, 256)
s LIKE 'H%'
s LIKE 'h%'
s NOT LIKE '%o%'
s LIKE '___x'
s LIKE '50\%\_%'
s LIKE '%\\\\b_'
s LIKE '50#%%' ESCAPE '#'
s LIKE ''
s ILIKE 'hELLO%'
s NOT ILIKE '%STRAßE%'
i LIKE '2%'
like(s, '%d')
ilike(s, '%D')
s RLIKE 'o W'
s RLIKE '^[A-Z]'
s NOT RLIKE '^\\s'
s REGEXP 'b$'
s RLIKE 'b.'
s RLIKE '(?s)b.'
s RLIKE '(?i)^hello'
s RLIKE '^\\w+ \\w+$'
s RLIKE '^\\p{L}+ '
s RLIKE '^[\\p{Alpha}\\s]+$'
s RLIKE '\\p{Punct}{2}'
s RLIKE '[^\\S]'
s RLIKE '\\u00df'
s RLIKE '\\Q%_\\E'
s RLIKE '[$.]'
digits RLIKE '^\d+$'
digits RLIKE r'^[+-]?\d+$'
regexp_like(s, 'l{2}')
rlike(s, '')
regexp_extract(s, '(\\w+) (\\w+)', 2)
regexp_extract(s, '(\\w+)')
regexp_extract(s, '[a-z]+', 0)
regexp_extract(s, '(\\w)$', 1)
regexp_extract(s, '(x)|(H)', 1)
regexp_extract(s, '(?<first>.)(.+?)', 2)
regexp_replace(s, '[aeiou]', '*')
regexp_replace(s, '(\\w+) (\\w+)', '$2 $1')
regexp_replace(s, 'l+', '[$0]')
regexp_replace(s, 'o', '\\$\\\\')
regexp_replace(s, '^\\s+|\\s+$', '')
regexp_replace(s, '\\w$', '#')
regexp_replace(digits, '^1*', 'x')
regexp_replace(s, '[^0-9]', '')
get_json_object(doc, '$.a')
get_json_object(doc, '$.b.c')
get_json_object(doc, '$.b')
get_json_object(doc, '$.l[1]')
get_json_object(doc, '$[0]')
upper(tags)
upper('ǆ ŉ ᾳ ÿ ı')
upper(j)
concat(NULL, s)
concat_ws(',', NULL, tags)
concat_ws(',', nums)
substring(s, i, i)
substring(s, -2147483648)
left(s, i)
right(s, i)
trim(BOTH '' FROM s)
trim('\u00a0a\u00a0')
trim(BOTH 'e' FROM s)
lpad(s, 2, 'x')
translate(s, '', 'x')
translate(s, 'e😀', 'é')
split(s, '\\|')
split(s, '(,)')
split('', ',')
split_part('aaa', 'aa', -1)
s LIKE '%\n'
s LIKE 'e_%'
s RLIKE '^.{0,4}$'
s RLIKE '^$'
s RLIKE '[]a]'
s RLIKE '\\W\\z'
s RLIKE '(?i:WORLD)'
s RLIKE '^[^@\\s]+\\,[a-z\\-]'
s RLIKE '\\x48'
regexp_extract(s, '(a)|(H)(e)$', 1)
regexp_replace(s, '(\\w)$|(^\\w)', '<$1|$2>')
regexp_replace(s, '^.', '')
regexp_replace('ab', '(a)(b)', '$10')
get_json_object('{"a b": {"c-d": 12345678901234567890}}', '$.a b.c-d')
get_json_object('{"a": [1]}', '$.a.0')
get_json_object('{"a": "é\\n", "b": {"x": "é"}}', '$.b')
'\u0041\101\Z\0\b\q\%\_'
'\U0001F600' || '\ud83d\ude00'
'\a\f\v\x41\N'
"say \"hi\" \'there\'"
r'\d\n' || R"\t"
'{0} {1} {{'
concat_ws('{0}', s, '{}')
substring_index(s, '{0}', 1)
substring_index(s, 'lo', 1)
substring_index(s, '', 1)
array_join(tags, digits)
s RLIKE '(^|\\W)World(\\W|$)'
s RLIKE '(?i)STRASSE|FI|k'
s RLIKE '\\p{L}{6}'
s RLIKE '^[^a]+$'
s RLIKE '[\\w-.]'
s LIKE '_\u0301%'
s LIKE '___'
s NOT ILIKE 'hello%'
left(s, 2) || '|' || right(s, 2)
lpad(s, 6, '😀')
instr(s, 'x')
trim('e' FROM s)
translate(s, 'e😀l', 'E')
s < 'a'
s > 'ﬁ'
