unit_tests += files('admission_test.c', 'broker_test.c', 'result_text_test.c')
