"""The models: one small variant of each architecture. None loads pretrained weights."""

import importlib
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Call:
    """A call of `module:name`, which is made under one framework or the other. Calls may nest."""

    target: str
    keywords: dict = field(default_factory=dict)

    def __call__(self):
        module, _, name = self.target.partition(":")
        made = {key: v() if isinstance(v, Call) else v for key, v in self.keywords.items()}
        return getattr(importlib.import_module(module), name)(**made)


@dataclass(frozen=True)
class Model:
    name: str
    build: Call
    image: tuple[int, int]
    batch: int = 4
    # A detector takes a dict, which this makes from the images, and also trains for a step.
    feed: Call | None = None


def clas(name, size=64, batch=4, **keywords):
    build = Call(f"paddleclas.ppcls.arch.backbone:{name}", {"class_num": 10} | keywords)
    return Model(f"paddleclas.{name}", build, _pair(size), batch)


def seg(name, size=64, batch=4, **keywords):
    build = Call(f"paddleseg.models:{name}", {"num_classes": 5} | keywords)
    return Model(f"paddleseg.{name}", build, _pair(size), batch)


def backbone(name, **keywords):
    return Call(f"paddleseg.models.backbones:{name}", keywords)


def det(name, feed, **keywords):
    build = Call(f"ppdet.modeling:{name}", keywords)
    return Model(f"ppdet.{feed}", build, (96, 96), feed=Call(f"conformance.models.feeds:{feed}"))


def part(name, **keywords):
    module, _, name = f"ppdet.modeling.{name}".rpartition(".")
    return Call(f"{module}:{name}", keywords)


def _pair(size):
    return size if isinstance(size, tuple) else (size, size)


_RESNET = backbone("ResNet18_vd", output_stride=16)
_HRNET = backbone("HRNet_W18_Small_V1")
_NMS = part("layers.MultiClassNMS", score_threshold=0.01, keep_top_k=10)

MODELS = [
    clas("CSPDarkNet53"),
    clas("ConvNeXt_tiny", 32, 2),
    clas("CvT_13_224", 32),
    clas("DLA46x_c"),
    clas("DPN68"),
    clas("DenseNet121"),
    clas("ESNet_x0_25"),
    clas("EfficientNetB0", 64, override_params={"drop_connect_rate": 0}),
    clas("FasterNet_T0"),
    clas("GhostNet_x0_5"),
    clas("HarDNet39_ds"),
    clas("InceptionV3", 107),
    clas("LeViT_128S", 224, 2),
    clas("MicroNet_M0"),
    clas("MixNet_S", 224, 2),
    clas("MobileNeXt_x0_35"),
    clas("MobileNetV1_x0_25"),
    clas("MobileNetV2_x0_25"),
    clas("MobileNetV3_small_x0_35"),
    clas("MobileNetV4_conv_small"),
    clas("MobileViT_XXS"),
    clas("MobileViTV2_x0_5"),
    clas("PPHGNetV2_B0"),
    clas("PPLCNet_x0_25"),
    clas("PPLCNetV2_small"),
    clas("PVT_V2_B0"),
    clas("PeleeNet", drop_rate=0),
    clas("ReXNet_1_0"),
    clas("RedNet26"),
    clas("RegNetX_200MF"),
    clas("RepVGG_A0"),
    clas("Res2Net50_26w_4s"),
    clas("ResNeSt50_fast_1s1x64d"),
    clas("ResNet18"),
    clas("SE_ResNet18_vd"),
    clas("ShuffleNetV2_x0_25"),
    clas("SqueezeNet1_1"),
    clas("StarNet_S1"),
    clas("SwinTransformer_tiny_patch4_window7_224", 224, 1),
    clas("DeiT_tiny_distilled_patch16_224", 224, 1),
    clas("VAN_B0"),
    clas("Xception41"),
    seg("ANN", backbone=_RESNET, key_value_channels=32, inter_channels=64, psp_size=(1, 3)),
    seg("AttentionUNet", 32, 2),
    seg("BiSeNetV2"),
    seg("CCNet", backbone=_RESNET),
    seg("DANet", backbone=_RESNET, backbone_indices=(2, 3)),
    seg("DDRNet_23", 128),
    seg("DeepLabV3P", backbone=_RESNET, aspp_ratios=(1, 2, 3)),
    seg(
        "EMANet",
        backbone=_RESNET,
        ema_channels=64,
        gc_channels=32,
        num_bases=8,
        enable_auxiliary_loss=False,
    ),
    seg("ENet"),
    seg("FastSCNN", 96),
    seg("GCNet", backbone=_RESNET, gc_channels=64),
    seg(
        "ISANet", backbone=_RESNET, isa_channels=32, down_factor=(2, 2), enable_auxiliary_loss=False
    ),
    seg("OCRNet", backbone=_HRNET, backbone_indices=(0,), ocr_mid_channels=32, ocr_key_channels=16),
    seg("PPHumanSegLite"),
    seg("PPLiteSeg", backbone=backbone("STDC1")),
    seg("PSPNet", backbone=_RESNET, pp_out_channels=64, bin_sizes=(1, 2, 3)),
    seg("SINet"),
    seg("SegFormer", backbone=backbone("MixVisionTransformer_B0"), embedding_dim=64),
    seg("SegNet", 64, 2),
    seg("TopFormer", 128, backbone=backbone("TopTransformer_Tiny")),
    seg("U2Netp", 64, 2),
    seg("UNet", 32, 2, use_deconv=True),
    det(
        "YOLOv3",
        "yolov3",
        backbone=part("ResNet", depth=18, return_idx=[1, 2, 3], freeze_at=-1, freeze_norm=False),
        neck=part("PPYOLOFPN", in_channels=[128, 256, 512], conv_block_num=0, coord_conv=True),
        yolo_head=part(
            "YOLOv3Head",
            in_channels=[1024, 512, 256],
            num_classes=3,
            loss=part("YOLOv3Loss", num_classes=3),
        ),
        post_process=part(
            "BBoxPostProcess", decode=part("layers.YOLOBox", num_classes=3), nms=_NMS
        ),
    ),
    det(
        "YOLOv3",
        "ppyoloe",
        backbone=part("CSPResNet", width_mult=0.25, depth_mult=0.33, return_idx=[1, 2, 3]),
        neck=part(
            "CustomCSPPAN",
            out_channels=[96, 64, 32],
            in_channels=[64, 128, 256],
            act="swish",
            spp=True,
        ),
        yolo_head=part(
            "PPYOLOEHead",
            in_channels=[96, 64, 32],
            num_classes=3,
            static_assigner=part("assigners.ATSSAssigner", num_classes=3),
            assigner=part("assigners.TaskAlignedAssigner"),
            nms=_NMS,
        ),
        post_process=None,
    ),
]

# Its loss has rank 0 or 1, depending on the data, so `to_static` refuses it and says why.
EAGER_ONLY = {"ppdet.ppyoloe"}
