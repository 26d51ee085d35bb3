sources += files(
  'catalog.c',
  'cluster.c',
  'columns.c',
  'commit.c',
  'log_sqlite.c',
  'members.c',
  'presence.c',
  'recent.c',
  'record/checkpoint.c',
  'record/commit.c',
  'record/parts.c',
  'secret.c',
  'segment_store.c',
  'shared.c',
  'snapshot.c',
  'stream_entry.c',
  'table.c',
  'time_index.c',
)
libraries += dependency('sqlite3')
subdir('rpc')
subdir('zookeeper')
subdir('files')
