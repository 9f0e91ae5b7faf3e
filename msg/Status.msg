# The tracker's state: one message for each frame, and one a second while there are none.

uint8 WAITING=0  # for images, a calibration or a transform; see the message
uint8 GOOD=1
uint8 WEAK=2     # there is a pose, but some direction is loose; see the odometry's covariance
uint8 LOST=3     # frames arrive, and have no pose
uint8 STALE=4    # frames have stopped
uint8 PAUSED=5   # by the pause service, or because simulated time stands still
uint8 ADRIFT=6   # tracked in a fragment that is not joined to the map: there is local odometry, and no pose in the map

std_msgs/Header header  # the newest frame's stamp
uint8 state
string message
float32 inlier_share    # how much of the frame agrees with the map
float32 latency_s       # from having both images to publishing the pose
