"""What can go wrong with Kafka, in the same words for both clients."""

from outlane.errors import InputError, OutlaneError


class PassingError(OutlaneError):
    """The cluster is away or busy. The same call may be made again."""


class RebalanceError(OutlaneError):
    """The group is changing and refused a commit. The next polls tell what is still ours."""


class AbortedError(OutlaneError):
    """The transaction is gone, with its messages. Start again from the committed offsets."""


class LostOffsetError(OutlaneError):
    def __init__(self, topic: str, partition: int, offset: int) -> None:
        super().__init__(
            f"Offset {offset} of {topic} partition {partition} is no longer kept, so records may "
            "have gone unread; to carry on without them, reset the group's offsets or use a new "
            "--group."
        )


class ForbiddenError(InputError):
    def __init__(self, action: str) -> None:
        super().__init__(f"Kafka does not allow this user to {action}; grant that in its ACLs.")
