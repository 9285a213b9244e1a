# No Python file may lie in this folder itself: slicer-core imports those of any folder named slicer on the path.
slicer_add_python_unittest(SCRIPT ${CMAKE_CURRENT_SOURCE_DIR}/workflows/panel_workflows.py)
slicer_add_python_unittest(SCRIPT ${CMAKE_CURRENT_SOURCE_DIR}/workflows/console_workflows.py
  SLICER_ARGS --no-main-window TESTNAME_PREFIX nomainwindow_)
