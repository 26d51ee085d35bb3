sources += files(
  'cast.c',
  'cpu.c',
  'disk.c',
  'error.c',
  'hash.c',
  'memory.c',
  'meter.c',
  'name_index.c',
  'pool.c',
  'sort.c',
  'sort_rows.c',
  'text_set.c',
  'type.c',
  'type_parse.c',
  'vector.c',
  'waiting.c',
  'wire.c',
)
libraries += dependency('libxxhash')
subdir('text')
subdir('time')
