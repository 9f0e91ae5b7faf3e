cmake_minimum_required(VERSION 3.20)
project(splat_slam)

find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(message_packages builtin_interfaces geometry_msgs sensor_msgs std_msgs)
foreach(package ${message_packages})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB interfaces RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_packages})

# The generator exports numpy's include folder, and CMake refuses that when it lies in a .venv inside the clone.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
get_property(includes TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
set_property(TARGET ${bindings} PROPERTY INTERFACE_INCLUDE_DIRECTORIES "$<BUILD_INTERFACE:${includes}>")

# The generator has already claimed ament_python_install_package for this name, so the sources are laid over its output.
install(DIRECTORY splat_slam/ DESTINATION "${PYTHON_INSTALL_DIR}/splat_slam" PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config launch rviz DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
install(FILES requirements/runtime.in DESTINATION share/${PROJECT_NAME}/requirements)

# One script under every name. It chooses its Python when it starts, because torch is rarely in the one that builds.
foreach(name tracking_node mapping_node render_node slam_node play_node)
  install(PROGRAMS scripts/executable DESTINATION lib/${PROJECT_NAME} RENAME ${name})
endforeach()
install(PROGRAMS scripts/executable DESTINATION bin RENAME splat-slam)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
