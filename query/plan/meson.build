sources += files('explain.c', 'expr.c', 'memo.c', 'plan.c', 'plan_read.c', 'plan_write.c', 'prune.c', 'scan_range.c', 'split.c', 'window.c')
sources += files('profile.c')
