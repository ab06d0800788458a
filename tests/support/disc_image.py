"""The 360 x 240 image of the Photo workspace's tests: a red disc and a blue one."""

from tests.support.synthetic_images import create_two_disc_image

IMAGE, EXPECTED_LABELS = create_two_disc_image(2)
RED_DISC = EXPECTED_LABELS == 1
BLUE_DISC = EXPECTED_LABELS == 2
RED_CENTER = 100, 120
BLUE_CENTER = 260, 110
