sources += files('config.c', 'local_server.c', 'loopback.c', 'metrics.c', 'node.c', 'result_text.c', 'trimmer.c')
libraries += dependency('jansson')
subdir('console')
subdir('http')
