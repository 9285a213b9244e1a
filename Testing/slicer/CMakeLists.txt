slicer_add_python_unittest(SCRIPT workflows.py)
slicer_add_python_unittest(SCRIPT console_workflows.py SLICER_ARGS --no-main-window TESTNAME_PREFIX nomainwindow_)
