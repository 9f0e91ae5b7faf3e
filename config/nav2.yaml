# For Nav2 Jazzy's navigation_launch.py: see docs/nav2.md. Checked against Nav2's source, and never run.
# A round robot with differential drive and a RealSense that looks forward. Adapt the lines marked ROBOT.
bt_navigator:
  ros__parameters:
    global_frame: map
    robot_base_frame: base_link
    odom_topic: /odom

planner_server:
  ros__parameters:
    expected_planner_frequency: 1.0
    costmap_update_timeout: 2.0
    planner_plugins: [GridBased]
    GridBased:
      plugin: nav2_navfn_planner::NavfnPlanner
      allow_unknown: false
      tolerance: 0.25

global_costmap:
  global_costmap:
    ros__parameters:
      global_frame: map
      robot_base_frame: base_link
      robot_radius: 0.22  # ROBOT
      resolution: 0.05
      update_frequency: 2.0
      publish_frequency: 1.0
      always_send_full_costmap: true
      rolling_window: false  # the size and origin follow the map's
      track_unknown_space: true
      plugins: [static_layer, obstacle_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /splat_slam/map
        map_subscribe_transient_local: true
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        combination_method: 2  # with the default, one ray over an unknown cell would make it free
        observation_sources: marks clears
        marks:
          topic: /camera/camera/depth/color/points  # ROBOT
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 0.5  # ROBOT
          obstacle_max_range: 2.5
        clears:  # rays to the floor and to high walls also show that a person has left
          topic: /camera/camera/depth/color/points  # ROBOT
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -0.2
          max_obstacle_height: 2.0
          raytrace_max_range: 3.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6
        cost_scaling_factor: 4.0
        inflate_around_unknown: false  # the robot's own trail is only as wide as the robot

controller_server:
  ros__parameters:
    controller_frequency: 20.0
    costmap_update_timeout: 0.5
    failure_tolerance: 0.3
    progress_checker_plugins: [progress_checker]
    goal_checker_plugins: [goal_checker]
    controller_plugins: [FollowPath]
    progress_checker:
      plugin: nav2_controller::SimpleProgressChecker
      required_movement_radius: 0.25
      movement_time_allowance: 15.0
    goal_checker:
      plugin: nav2_controller::SimpleGoalChecker
      xy_goal_tolerance: 0.15
      yaw_goal_tolerance: 0.25
    FollowPath:  # keeps to the path and turns to face it, so the camera looks where the robot goes
      plugin: nav2_regulated_pure_pursuit_controller::RegulatedPurePursuitController
      desired_linear_vel: 0.3
      lookahead_dist: 0.5
      use_rotate_to_heading: true
      rotate_to_heading_angular_vel: 0.6
      max_angular_accel: 2.0
      allow_reversing: false
      use_collision_detection: true
      transform_tolerance: 0.2

local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      robot_radius: 0.22  # ROBOT
      resolution: 0.05
      update_frequency: 5.0
      publish_frequency: 2.0
      always_send_full_costmap: true
      rolling_window: true
      width: 4
      height: 4
      # This controller never stops for unknown cells, and one under the outline can hide an obstacle from its check.
      track_unknown_space: false
      plugins: [static_layer, voxel_layer, inflation_layer]
      static_layer:  # for drop-offs, and for what the camera no longer sees
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /splat_slam/map
        map_subscribe_transient_local: true
      voxel_layer:
        plugin: nav2_costmap_2d::VoxelLayer
        origin_z: 0.0
        z_voxels: 16
        z_resolution: 0.1  # ROBOT: a camera above these voxels clears nothing
        mark_threshold: 0
        observation_sources: marks clears
        marks:
          topic: /camera/camera/depth/color/points  # ROBOT
          data_type: PointCloud2
          marking: true
          clearing: false
          min_obstacle_height: 0.1
          max_obstacle_height: 0.5  # ROBOT
          obstacle_max_range: 2.5
        clears:
          topic: /camera/camera/depth/color/points  # ROBOT
          data_type: PointCloud2
          marking: false
          clearing: true
          min_obstacle_height: -0.2
          max_obstacle_height: 2.0
          raytrace_max_range: 3.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.6
        cost_scaling_factor: 4.0

smoother_server:
  ros__parameters:
    smoother_plugins: [simple_smoother]
    simple_smoother:
      plugin: nav2_smoother::SimpleSmoother

behavior_server:
  ros__parameters:
    local_frame: odom
    global_frame: map
    robot_base_frame: base_link
    max_rotational_vel: 0.6
    min_rotational_vel: 0.2
    rotational_acc_lim: 2.0
    behavior_plugins: [spin, backup, wait]  # the default behaviour trees need all three
    spin:
      plugin: nav2_behaviors::Spin
    backup:
      plugin: nav2_behaviors::BackUp
    wait:
      plugin: nav2_behaviors::Wait

velocity_smoother:
  ros__parameters:
    max_velocity: [0.3, 0.0, 0.6]  # ROBOT
    min_velocity: [0.0, 0.0, -0.6]  # never backwards, where the camera does not look
    max_accel: [1.0, 0.0, 2.0]
    max_decel: [-1.5, 0.0, -2.0]

collision_monitor:
  ros__parameters:
    base_frame_id: base_link
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    transform_tolerance: 0.2
    source_timeout: 1.0  # the robot stops when the cloud is older
    polygons: [body]
    body:
      type: polygon
      action_type: approach
      footprint_topic: /local_costmap/published_footprint
      time_before_collision: 1.5
      min_points: 10
    observation_sources: [camera]
    camera:
      type: pointcloud
      topic: /camera/camera/depth/color/points  # ROBOT
      min_height: 0.1
      max_height: 0.5  # ROBOT

waypoint_follower:
  ros__parameters:
    stop_on_failure: true

# The launch file also starts route_server, which needs no settings, and this one, which fails without a kind of dock.
docking_server:
  ros__parameters:
    dock_plugins: [dock]
    dock:
      plugin: opennav_docking::SimpleChargingDock
