<?xml version="1.0" encoding="UTF-8"?>
<!-- The nodes apply this themselves when no profile is set. Give it to the camera driver too, since it is the publisher
     that needs the large segment: export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds.xml -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>shared_memory</transport_id>
      <type>SHM</type>
      <!-- The default 512 kB cannot hold one image. -->
      <segment_size>67108864</segment_size>
      <port_queue_capacity>16384</port_queue_capacity>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>network</transport_id>
      <type>UDPv4</type>
      <!-- A sample arrives as one burst. Linux caps these at net.core.wmem_max and net.core.rmem_max. -->
      <sendBufferSize>4194304</sendBufferSize>
      <receiveBufferSize>4194304</receiveBufferSize>
    </transport_descriptor>
  </transport_descriptors>

  <participant profile_name="splat_slam" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>shared_memory</transport_id>
        <transport_id>network</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>

  <data_writer profile_name="lossy_links" is_default_profile="true">
    <!-- Readers ask for lost pieces only after a heartbeat, and the default is one every 3 s. -->
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>50000000</nanosec></heartbeatPeriod>
    </times>
    <!-- One datagram, one Ethernet frame. The default 64 kB datagram is lost whole with any of its 45 frames, and what
         is left of it clogs the kernel for 30 s. The transport's maxMessageSize would also cut what others send us. -->
    <propertiesPolicy>
      <properties>
        <property><name>fastdds.max_message_size</name><value>1400</value></property>
      </properties>
    </propertiesPolicy>
  </data_writer>

  <!-- Small pieces cost 1 to 3 ms for each MB in shared memory. Raw images stay on one host, so they keep Fast DDS's
       defaults: a profile with a topic's name replaces the one above. Add your camera's topics, and your namespace. -->
  <data_writer profile_name="rr/splat_slam/renderReply"/>
  <data_writer profile_name="rr/renderReply"/>
  <data_writer profile_name="/splat_slam/color/image"/>
  <data_writer profile_name="/splat_slam/depth/image"/>
  <data_writer profile_name="/camera/camera/color/image_raw"/>
  <data_writer profile_name="/camera/camera/aligned_depth_to_color/image_raw"/>
  <data_writer profile_name="/camera/camera/depth/image_rect_raw"/>
  <data_writer profile_name="/zed/zed_node/rgb/color/rect/image"/>
  <data_writer profile_name="/zed/zed_node/depth/depth_registered"/>
  <data_writer profile_name="/camera/color/image_raw"/>
  <data_writer profile_name="/camera/depth/image_raw"/>
  <data_writer profile_name="/oak/rgb/image_rect"/>
  <data_writer profile_name="/oak/stereo/image_raw"/>
  <data_writer profile_name="/rgb/image_raw"/>
  <data_writer profile_name="/depth_to_rgb/image_raw"/>
  <data_writer profile_name="/rgbd_camera/image"/>
  <data_writer profile_name="/rgbd_camera/depth_image"/>
  <data_writer profile_name="/rgb"/>
  <data_writer profile_name="/depth"/>
</profiles>
