import timm
import torch
from safetensors.torch import save_file

from spac.core.skeleton import AP10K
from spac.models import ModelConfig
from spac.models.backbones import continue_network, new_network


def test_the_stages_equal_timm_s_blocks_with_their_norms_folded(tmp_path):
    torch.manual_seed(0)
    theirs = timm.create_model("resnet18", features_only=True, out_indices=(1, 2, 3, 4), zero_init_last=False)
    theirs(pixels := torch.randn(2, 3, 48, 80))  # so that the norms have statistics
    save_file(theirs.state_dict(), tmp_path / "model.safetensors")
    ours = new_network(ModelConfig("resnet-18", tmp_path), 3).backbone.eval()
    for number, stage in enumerate(ours.layers, 1):
        del getattr(theirs, f"layer{number}")[len(stage) :]
    torch.testing.assert_close(ours.maps(pixels), theirs.eval()(pixels), atol=1e-3, rtol=1e-3)


def test_training_on_from_a_student_forgets_what_was_usual():
    student, usual = new_network(ModelConfig("resnet-18", "none"), len(AP10K)), torch.rand(9, 256)
    student.backbone.familiarity.fit(usual, usual)
    sequel = continue_network(student, AP10K, student.config, AP10K)
    assert student.backbone.familiarity(usual + 9).max() < 0.1 < sequel.backbone.familiarity(usual + 9).min()
