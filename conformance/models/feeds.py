"""The labelled batches that detectors take. Each function returns one that adds to the images."""

import numpy as np

_BOXES_PER_IMAGE = 3


def yolov3():
    from ppdet.data.transform import Gt2YoloTarget
    from ppdet.modeling import YOLOv3Head

    anchors, masks = YOLOv3Head.__init__.__defaults__[1:3]
    add_targets = Gt2YoloTarget(anchors, masks, downsample_ratios=[32, 16, 8], num_classes=3)

    def feed(images):
        centres, sizes, classes = _objects(len(images))
        boxes = np.concatenate([centres, sizes], -1)
        samples = add_targets(
            [
                {
                    "image": image,
                    "gt_bbox": bbox,
                    "gt_class": labels,
                    "gt_score": np.ones(len(bbox)),
                }
                for image, bbox, labels in zip(images, boxes, classes, strict=True)
            ]
        )
        return {key: np.stack([s[key] for s in samples]) for key in samples[0]} | _scales(images)

    return feed


def ppyoloe():
    def feed(images):
        centres, sizes, classes = _objects(len(images))
        corners = np.concatenate([centres - sizes / 2, centres + sizes / 2], -1)
        return _scales(images) | {
            "image": images,
            "gt_bbox": corners * images.shape[-1],
            "gt_class": classes[..., None].astype(np.int64),
            "pad_gt_mask": np.ones((*classes.shape, 1), np.float32),
            "epoch_id": 10,
        }

    return feed


def _objects(count):
    """Centres and sizes, as fractions of the image, and classes."""
    random = np.random.default_rng(0)
    centres, sizes = random.uniform(0.3, 0.6, (2, count, _BOXES_PER_IMAGE, 2)).astype(np.float32)
    return centres, sizes, random.integers(0, 3, (count, _BOXES_PER_IMAGE), np.int32)


def _scales(images):
    shapes = np.tile(np.float32(images.shape[2:]), (len(images), 1))
    return {"im_shape": shapes, "scale_factor": np.ones_like(shapes)}
