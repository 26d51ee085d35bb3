sources += files(
  'decorrelate.c',
  'domain.c',
  'estimate.c',
  'expressions.c',
  'join_order.c',
  'keep.c',
  'lift.c',
  'lower.c',
  'optimize.c',
  'push_filters.c',
  'rel.c',
  'windows.c',
)
