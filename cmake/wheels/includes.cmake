# The message wheels export include folders from the machine that built them, and CMake refuses a folder that does not
# exist. Given as CMAKE_PROJECT_INCLUDE, this drops them, so that CMakeLists.txt stays standard.
function(drop_missing_wheel_includes)
  get_directory_property(targets IMPORTED_TARGETS)
  list(FILTER targets INCLUDE REGEX "__rosidl_generator_py$")
  set_property(TARGET ${targets} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "")
endfunction()
cmake_language(DEFER CALL drop_missing_wheel_includes)
