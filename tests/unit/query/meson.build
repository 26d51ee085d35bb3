unit_tests += files('plan_fragments_test.c', 'sql_errors_test.c', 'sql_plans_test.c')
unit_tests += files('sort_runs_test.c', 'spill_file_test.c')
unit_tests += files('join_limits_test.c', 'join_random_test.c')
unit_tests += files('summary_test.c')
