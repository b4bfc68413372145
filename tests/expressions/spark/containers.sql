tags[0]
nums[j]
nums[-1]
get(nums, 1)
get(nums, j)
element_at(nums, 1)
element_at(nums, -1)
element_at(nums, j)
try_element_at(nums, 2)
try_element_at(nums, j)
attrs['k']
attrs.k
attrs[s]
element_at(attrs, 'K')
try_element_at(attrs, 'z')
size(tags)
size(attrs)
cardinality(nums)
array_size(nums)
array(i, j, 1.5)
element_at(array('a', NULL), 2)
array_contains(tags, 'a')
array_contains(nums, 5)
array_contains(nums, j)
array_contains(nums, 1.0)
array_contains(array(x), x)
array_contains(nums, '1')
array_max(nums)
array_min(tags)
array_max(array(x, y))
array_distinct(tags)
array_distinct(nums)
array_join(tags, ', ')
map_keys(attrs)
map_values(attrs)
map_contains_key(attrs, 'k')
named_struct('a', i, 'b', s)
named_struct('a', i, 'b', s).B
size(s)
