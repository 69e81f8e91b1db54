from vetcasa_native.tracking.kalman cimport LANES


cdef struct Parameters:  # `vetcasa.tracking.CasaParameters` documents them and has their values
    float gait_shares[LANES]
    float first_velocity_var[LANES]
    float velocity_noise[LANES]
    float speed_change_noise[LANES]
    float turn_noise[LANES]
    float position_noise_um2_s[LANES]
    float head_nod_var_um2[LANES]
    float head_swing_var_um2[LANES]
    float gait_duration_s, leap_chance, leap_var_um2
    float course_memory_s, course_lookahead_s, min_course_s, course_swing_um, course_turn_per_speed
    float kept_course_odds, broken_course_odds, course_proof_odds
    float any_size_chance, size_var_per_s, size_var_per_surprise, size_noise_update_share
    float field_size_noise_weight, min_size_var_px2, score_update_share
    float first_position_noise, min_position_var_um2, false_per_um2, lasting_false_odds
    float duplicates_per_um2, max_duplicate_score, max_duplicate_distance_um, miss_chance
    float miss_chance_falloff, hiding_distance_um, max_hiding_margin_um, emerge_chance
    float births_per_um2, border_births_per_um2, first_frame_births_per_um2, border_width_um
    float exit_chance, border_exit_chance, low_score_exit_chance
    float search_radius_sds, live_search_margin_um, hindsight_search_margin_um, max_search_radius_um
    float min_new_track_link_odds, sure_link_log_odds, hindsight_lag_s, lookahead_stride_s
    float min_lookahead_odds, unlisted_links_share, fresh_start_chance, ended_chain_resumes_chance
    float min_real_odds, max_real_odds
    int agreed_links_to_rejoin, frames_to_end_chain, max_lookahead_rivals
    float max_gap_s, misses_to_end_new_track, misses_allowed_per_point, real_odds_to_outlast_misses
    float min_forecast_density_per_um2
    float min_track_s, min_mean_score, evidence_lost_per_miss, evidence_lost_per_hidden_frame
    float evidence_to_confirm, max_evidence_dip_per_fps, min_score_for_live_id
