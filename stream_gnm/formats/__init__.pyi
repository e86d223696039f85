from .contract import Unavailable as Unavailable
from .decoder import Decoded as Decoded
from .decoder import Decoder as Decoder
from .decoder import Rejected as Rejected
from .encoder import Encoder as Encoder
from .encoder import encode_alert as encode_alert
from .messages import AlertMessage as AlertMessage
from .messages import ForecastMessage as ForecastMessage
from .published import read_alert as read_alert
from .published import read_forecast as read_forecast

FORMATS: dict[str, str]
OUTPUT_FORMATS: dict[str, str]
