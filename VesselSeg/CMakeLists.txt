file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.py)
slicerMacroBuildScriptedModule(
  NAME VesselSeg
  SCRIPTS ${scripts}
  WITH_GENERIC_TESTS
  )

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT VesselSeg.py)
  slicer_add_python_unittest(SCRIPT VesselSeg.py SLICER_ARGS --no-main-window TESTNAME_PREFIX nomainwindow_)
endif()
