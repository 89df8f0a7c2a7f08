"""Exports what another package needs in order to add a broker."""

from mdmem.routines.nyse import NEW_YORK
from mdmem.trading.brokers.base import (
    Account,
    Bar,
    Broker,
    BrokerError,
    BrokerSetup,
    Close,
    CorporateAction,
    Order,
    OrderRequest,
    Position,
    RejectedError,
    Story,
    Transfer,
)

__all__ = [
    "NEW_YORK",
    "Account",
    "Bar",
    "Broker",
    "BrokerError",
    "BrokerSetup",
    "Close",
    "CorporateAction",
    "Order",
    "OrderRequest",
    "Position",
    "RejectedError",
    "Story",
    "Transfer",
]
